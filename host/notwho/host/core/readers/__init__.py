"""A reader for each sender: what its payloads mean to the host."""
