"""Getting a node onto a board, real or virtual."""
