"""Totals over a crowd: masked shares, whose masks cancel only in the sum. See docs/crowd.md."""
