"""The emulated GPU: its memory, modules, launches, streams and graphs."""
