"""Running a submission through its cases, on a back end, in processes of its own."""
