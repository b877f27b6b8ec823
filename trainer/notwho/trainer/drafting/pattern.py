"""Paths read by a pattern such as `{person}/{activity}_{trial}.txt`, and a pattern to offer."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import PurePath
from string import ascii_lowercase

from notwho.common.errors import NotwhoError

from ..recordings.sources import holds_table

EXAMPLE = "{person}/{activity}_{person}_{trial}.txt"
_FIELD = re.compile(r"\{([^\W\d]\w*)\}")
_MOST_FIELDS = 10


def match_paths(pattern: str, files: Iterable[PurePath]) -> dict[str, dict[str, str]]:
    """Each recording's parts, by its path. Files that differ only in `{sensor}` are joined."""
    wanted, recordings = _compile(pattern), {}
    for file in files:
        path = file.as_posix()
        if (holds_table(file.name) or file.suffix == ".zip") and (found := wanted.fullmatch(path)):
            parts = found.groupdict()
            if parts.pop("sensor", None):
                path = f"{path[: found.start('sensor')]}*{path[found.end('sensor') :]}"
            recordings[path] = parts
    return recordings


def _compile(pattern: str) -> re.Pattern[str]:
    pieces = _FIELD.split(pattern.replace("\\", "/").removeprefix("./"))
    texts, names = pieces[::2], pieces[1::2]
    if not names or re.search(r"[{}]", "".join(texts)) or "file" in names:
        raise NotwhoError(f'--pattern: name the parts of the paths in braces: "{EXAMPLE}".')
    if not all(texts[1:-1]) or names.count("sensor") > 1:
        raise NotwhoError("--pattern: put some text between two parts, and {sensor} only once.")
    if len(names) + pattern.count("*") > _MOST_FIELDS:
        raise NotwhoError(f"--pattern: has over {_MOST_FIELDS} parts. Write some as plain text.")
    for at in range(0, len(pieces), 2):
        pieces[at] = "[^/]*?".join(map(re.escape, pieces[at].split("*")))
    for at, name in enumerate(names):
        # Where the cut is in doubt, the activity is the part that has several words, up to a dot.
        is_longest = name == "activity" and not texts[at + 1].startswith(".")
        first = f"(?P<{name}>[^/]+{'' if is_longest else '?'})"
        pieces[2 * at + 1] = f"(?P={name})" if name in names[:at] else first
    return re.compile(rf"(?:.*/)?{''.join(pieces)}(?:\.gz)?", re.IGNORECASE)


def show_parts(paths: Iterable[PurePath]) -> str:
    """The usual shape of these paths, with a letter for each part that varies, and its values."""
    rows = [re.split(r"([/_. -]+)", path.as_posix()) for path in paths]
    shape = Counter(tuple(row[1::2]) for row in rows).most_common(1)[0][0]
    letters: dict[tuple[str, ...], str] = {}
    pattern = ""
    for values in zip(*(row for row in rows if tuple(row[1::2]) == shape), strict=True):
        if len(set(values)) > 1:
            pattern += letters.setdefault(values, f"{{{ascii_lowercase[len(letters) % 26]}}}")
        else:
            pattern += values[0].replace("*", "{sensor}")
    parts = [f"  {letter} is {one_of(values)}\n" for values, letter in letters.items()]
    return (
        f"The paths read {pattern}\n{''.join(parts)}"
        "Give that as --pattern, with activity, person, trial, split or sensor for the letters, "
        f'as in "{EXAMPLE}"'
    )


def one_of(values: Iterable[str]) -> str:
    classes = sorted({value.casefold(): value for value in values}.values())
    return f"one of {len(classes)}: {some(classes)}"


def some(names: list[str], most: int = 12) -> str:
    return ", ".join(names[:most]) + (", …" if names[most:] else "")
