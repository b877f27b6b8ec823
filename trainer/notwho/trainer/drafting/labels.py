"""Which label is public and which are private. A doubt about that is the user's to settle."""

from pathlib import Path

from notwho.common.errors import NotwhoError

from ..project.schema import hint
from ..recordings.cells import key, means_person
from .vocabulary import PRIVATE_COLUMNS, PUBLIC_COLUMNS


def choose_labels(
    folder: Path,
    names: list[str],
    offered: list[str],
    public: str | None,
    private: tuple[str, ...],
) -> tuple[str | None, tuple[str, ...]]:
    """Those `offered` are there to be labels. The public one is None if no name says which."""
    known = {key(name): name for name in names}
    for name in (*private, *([public] if public else [])):
        if key(name) not in known:
            raise NotwhoError(
                f"{folder}: found no label {name!r}.{hint(name, tuple(known.values()))}"
            )
    personal = [name for name in (*PRIVATE_COLUMNS, *filter(means_person, known)) if name in known]
    private = private or tuple(
        known[name] for name in dict.fromkeys(personal) if name != key(public or "")
    )
    taken = {*personal, *map(key, private), "trial", "split"}
    named = [known[name] for name in PUBLIC_COLUMNS if name in known and name not in taken]
    # A label of any name is public only if it is the last one left, and the person is another.
    left = [name for name in offered if key(name) not in taken]
    last = left if len(left) == 1 and any(map(means_person, known)) else []
    return public or next(iter(named + last), None), private
