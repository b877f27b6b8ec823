"""PriMaL's field filter: messages, and the choice of what goes into them."""
