"""Say why an output is wrong: from its values, and on the emulator from a backward trace."""
