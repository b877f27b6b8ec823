"""How the host decides on a class from codes."""
