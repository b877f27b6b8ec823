"""From the files that people record to labelled windows at the project's rate."""

from .listing import add_recording
from .load import load_windows, read_all_windows, read_windows
from .split import holdout

__all__ = ["add_recording", "holdout", "load_windows", "read_all_windows", "read_windows"]
