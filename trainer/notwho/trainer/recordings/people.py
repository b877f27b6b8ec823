"""Goes when its callers import from `cells`."""

from .cells import means_person

__all__ = ["means_person"]
