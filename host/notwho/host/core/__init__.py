"""The host without I/O: bytes and a time in, events out."""
