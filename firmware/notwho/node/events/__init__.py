"""PriMaL's cooperative event detection."""
