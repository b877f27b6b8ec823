"""Which files under a folder make up each recording."""

import os
import re
from collections import defaultdict
from pathlib import Path

from notwho.common.errors import NotwhoError

from ..recordings import limits
from ..recordings.cells import words
from ..recordings.sources import holds_table, is_aside, stem_of
from .intervals import BY_FILE, is_named_for_labels
from .vocabulary import BESIDE_SENSORS, OTHER_SENSORS, PLACES, SENSORS, SIDES, UNWANTED

_PART_WORDS = {*SENSORS, *OTHER_SENSORS, *UNWANTED, *PLACES, *SIDES}
_PART = "|".join(sorted({*SENSORS, *PLACES, *SIDES, *BESIDE_SENSORS}, key=len, reverse=True))
_PARTS = re.compile(rf"(?<![a-z])(?:{_PART})(?:[_ -]?(?:{_PART}))*(?![a-z])", re.IGNORECASE)
_MOST_DEPTH = 8


def find_recordings(folder: Path, depth: int = 0) -> list[Path]:
    """Files, zips, folders with a file for each sensor, and patterns such as `walk_*.csv`."""
    entries = [entry for entry in sorted(folder.iterdir()) if not is_aside(entry.name)]
    files = [entry for entry in entries if entry.is_file() and holds_table(entry.name)]
    files = [file for file in files if not (is_named_for_labels(file) or _is_own(file))]
    parts = [file for file in files if _names_a_part(file)]
    if depth and len(files) > 1 and 2 * len(parts) > len(files):
        return [folder]
    found = _patterns(files) + [entry for entry in entries if entry.suffix.lower() == ".zip"]
    for entry in entries:
        if entry.is_dir() and depth < _MOST_DEPTH and not (entry / "pyvenv.cfg").exists():
            found += find_recordings(entry, depth + 1)
        if len(found) > limits.RECORDINGS:
            raise NotwhoError(
                f"{folder}: has over {limits.RECORDINGS:,} files. Name a smaller folder."
            )
    return found


def all_files(folder: Path) -> list[Path]:
    """What the user may expect to be read. A folder that is not searched counts as one file."""
    found = []
    for place, folders, names in os.walk(folder, followlinks=True):
        is_deep = len(Path(place).relative_to(folder).parts) >= _MOST_DEPTH
        closed = [
            name
            for name in folders
            if is_deep or name.startswith(".") or Path(place, name, "pyvenv.cfg").exists()
        ]
        folders[:] = set(folders) - set(closed)
        found += [Path(place, name) for name in (*names, *closed)]
        if len(found) > limits.RECORDINGS * 10:
            raise NotwhoError(f"{folder}: has over a million files. Name a smaller folder.")
    return sorted(file for file in found if not _is_own(file))


def _is_own(file: Path) -> bool:
    return file.name in ("project.toml", BY_FILE) or file.name.lower().startswith("recordings.")


def _names_a_part(file: Path) -> bool:
    own = set(words(stem_of(file.name)))
    return own <= _PART_WORDS and bool(own - SIDES)


def _patterns(files: list[Path]) -> list[Path]:
    """Files whose names differ only in a sensor or a place on the body become one pattern."""
    groups: dict[Path, list[Path]] = defaultdict(list)
    for file in files:
        found = [part for part in _PARTS.finditer(file.name) if set(words(part[0])) - SIDES]
        name = file.name
        if len(found) == 1 and stem_of(name) != found[0][0]:
            name = f"{name[: found[0].start()]}*{name[found[0].end() :]}"
        groups[file.with_name(name)].append(file)
    return [pattern if len(group) > 1 else group[0] for pattern, group in groups.items()]
