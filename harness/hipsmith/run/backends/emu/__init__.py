"""The `emu` back end: a submission's compiled code, run on this machine's CPU."""
