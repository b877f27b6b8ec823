"""The host's I/O: ports, clocks and folders, around the core."""
