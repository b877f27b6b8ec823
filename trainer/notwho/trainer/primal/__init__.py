"""PriMaL: Q-tables over message fields, and event detectors fitted to normal recordings."""
