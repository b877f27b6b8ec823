"""How long work says what it is doing, a line at a time."""

from collections.abc import Callable

Progress = Callable[[str], None]


def quiet(text: str) -> None:
    """Progress that no one reads."""
