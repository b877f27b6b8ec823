"""Drafts a project and its list from a folder of recordings, and says what was guessed."""

from .draft import draft_project

__all__ = ["draft_project"]
