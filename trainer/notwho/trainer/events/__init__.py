"""PriMaL's event detectors, fitted to normal recordings."""
