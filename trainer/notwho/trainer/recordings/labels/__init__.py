"""The class of each window."""
