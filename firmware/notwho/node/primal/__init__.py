"""PriMaL on the node: the field filter and cooperative event detection."""
