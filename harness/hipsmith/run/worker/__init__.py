"""Inside the worker: the judge, the calls of one case, and their inputs."""
