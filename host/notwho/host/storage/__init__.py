"""The history: one SQLite database for each site, or for a whole fleet."""
