"""One SQLite database for each site."""
