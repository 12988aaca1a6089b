"""Running a submission: the worker process, the protocol, and the `emu` and `gpu` back ends."""
