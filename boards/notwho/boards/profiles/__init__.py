"""What differs from one kind of board to another."""
