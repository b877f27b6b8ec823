"""Drafts a project and its list from a folder of recordings, and says what was guessed."""

from .draft import Options, draft_project

__all__ = ["Options", "draft_project"]
