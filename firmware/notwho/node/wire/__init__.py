"""The wire format, for nodes and hosts alike: bytes and a time in, bytes out. See docs/wire.md."""
