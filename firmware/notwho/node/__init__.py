"""Runs on the board, under MicroPython, and on CPython too."""
