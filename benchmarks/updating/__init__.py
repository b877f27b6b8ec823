"""A site on virtual boards, with a real host, for trying updates."""
