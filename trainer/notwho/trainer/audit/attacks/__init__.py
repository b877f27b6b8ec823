"""The attackers, what they are shown, and how they are scored."""
