"""The server's Python libraries: stand-ins, and real checkouts such as aiter."""
