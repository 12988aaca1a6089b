"""Render, check and time GPU kernel competition submissions without the GPU."""

__version__ = "0.1.0"
