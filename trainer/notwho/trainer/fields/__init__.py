"""PriMaL's Q-tables over message fields, and padding."""
