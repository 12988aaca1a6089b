"""Compiling a submission's kernels for an NVIDIA GPU that is not here. Nothing is run."""
