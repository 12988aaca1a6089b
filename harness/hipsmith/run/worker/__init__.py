"""Inside the worker: fixtures, the judge, and who is to blame."""
