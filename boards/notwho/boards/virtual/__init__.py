"""Boards that are processes on this computer."""
