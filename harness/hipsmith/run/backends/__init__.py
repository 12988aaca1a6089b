"""Where a submission runs: the emulator, a GPU, or only a compiler."""
