"""Who is in each recording, which the audit needs even where the person is no private label."""

from collections.abc import Sequence

from .cells import key, tidy
from .listing import Entry, Sheet

_WORDS = (
    *("person", "subject", "participant", "user", "wearer", "resident", "patient", "volunteer"),
    *("worker", "employee", "operator", "driver", "individual", "who"),
)
_ENDINGS = ("", "id", "name", "label", "no", "number", "code")
_COLUMNS = frozenset(word + ending for word in _WORDS for ending in _ENDINGS)


def means_person(name: str) -> bool:
    return key(name) in _COLUMNS


def listed_people(sheet: Sheet, entries: Sequence[Entry]) -> tuple[str, ...]:
    """For each recording, blank where its cell is. Empty if the list has no such column."""
    for at, name in enumerate(sheet.names):
        if means_person(name):
            return tuple(tidy(entry.cells[at]).casefold() for entry in entries)
    return ()
