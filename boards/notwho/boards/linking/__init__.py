"""Joins the modules that a node always runs into one, with short names, before they are compiled.

On MicroPython each module costs about 400 bytes of heap, and each distinct name about 20.
"""
