"""Runs that need several of the trainer, the boards and the host at once."""
