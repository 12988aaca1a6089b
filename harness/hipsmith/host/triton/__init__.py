"""Triton and Gluon on the emulator. Only `support` may be imported where Triton is missing."""
