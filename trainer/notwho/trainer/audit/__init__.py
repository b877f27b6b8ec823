"""What retrained attackers learn from exactly what reaches the host."""
