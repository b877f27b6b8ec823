"""Working on a board over its cable."""
