"""Puts the guesses together, and writes the project and its list."""

import statistics
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomlkit

from notwho.common.errors import NotwhoError
from notwho.common.files import write_atomic

from ..project.data import ReadingSettings
from ..project.schema import hint, load_project
from ..recordings.cells import key
from ..recordings.describe import survey
from ..recordings.listing import FILE, format_rows, read_listing
from ..recordings.recording import FASTEST_GUESS
from ..recordings.table import NoRowsError
from ..recordings.timing.clock import stated_unit
from .channels import Found, choose_head, columns_of, find_strays, place_channels, shared_channels
from .discovery import find_intervals, find_recordings
from .path_labels import label_paths
from .vocabulary import PERSON_COLUMNS, PRIVATE_COLUMNS, PUBLIC_COLUMNS

_USUAL_RATE_HZ = 50
_HIGHEST_RATE_HZ = 128
_SLOWEST_GUESS = 1 / 8  # of the rate. A little below it, the reader refuses to guess a time unit
_WINDOW_SECONDS = 2.56
_NOT_CHANNELS = {*PUBLIC_COLUMNS, *PRIVATE_COLUMNS, "trial", "split", "id", "age"}


@dataclass
class _Findings:
    paths: list[Path] = field(default_factory=list)
    columns: list[list[Found]] = field(default_factory=list)
    names: list[set[str]] = field(default_factory=list)  # of all columns, as keys
    time_units: set[str] = field(default_factory=set)  # of clocks that state none
    guessed_rates: list[float] = field(default_factory=list)  # of clocks whose unit is a guess
    guesses: list[str] = field(default_factory=list)


def draft_project(
    folder: Path,
    settings: ReadingSettings,
    *,
    public: str | None = None,
    private: tuple[str, ...] = (),
    rate_hz: float | None = None,
    replace: bool = False,
) -> tuple[Path, list[str]]:
    """Write `project.toml` and, unless there is one, `recordings.csv`. Also gives the guesses."""
    project, listing = folder / "project.toml", folder / "recordings.csv"
    if not folder.is_dir():
        raise NotwhoError(f"{folder}: is not a folder. Name the folder that holds the recordings.")
    if project.exists() and not replace:
        raise NotwhoError(f"{project}: exists already. Add --force to replace it.")
    sheet, entries = read_listing(listing) if listing.exists() else (None, [])
    intervals, timed = find_intervals(folder) or (listing, [])
    paths = [entry.path for entry in entries] or find_recordings(folder)
    paths = [path for path in paths if path != intervals]
    labels = _NOT_CHANNELS | {key(name) for name in (public or "", *private)}
    findings = _look_at(folder, paths, settings, labels, rate_hz)
    guesses = findings.guesses
    if sheet is None:
        _leave_out_strays(findings)

    timed = [key(name) for name in timed]
    inside = sorted(set.intersection(*findings.names).union(timed))
    if len(timed) == 1 and timed[0] not in (*PRIVATE_COLUMNS, *map(key, private)):
        public = public or timed[0]
    table = {}
    if sheet:
        guesses.append(f"{listing.name} was there, and is kept.")
        listed = [name for name in sheet.names if name and key(name) not in (*FILE, "split")]
    else:
        table = _draft_listing(folder, findings, inside, public)
        listed = [name for name in table if name not in ("file", "split")]
    public, private = _choose_labels(folder, listed, inside, public, private)
    guesses.append(
        f"Public: {public}. Private: {', '.join(private) or 'nothing, so nothing is hidden'}. "
        "Choose others with --public and --private."
    )
    timed = [name for name in (public, *private) if key(name) in timed]
    guesses += [f"The intervals in {intervals.name} give {name}." for name in timed]
    channels = shared_channels(findings.columns)
    if not channels:
        raise NotwhoError(
            f"{folder}: no column of changing numbers is in every recording. Compare them with "
            "`notwho inspect`; name those of files with no header with --set columns=a,b,c."
        )
    if mixed := [name for name, found in channels.items() if len({not c.unit for c in found}) > 1]:
        guesses.append(
            f"Only some files state the unit of {', '.join(mixed)}. If the others use another, "
            "add it to each channel as recorded_unit."
        )
    data = {"recordings": listing.name, **_timing(channels, rate_hz, guesses)}
    document = {
        "version": 1,
        "data": data | {"public": public, "private": list(private)},
        "labels": {name: {"intervals": intervals.name} for name in timed},
        "read": _reading(settings, findings, data["rate_hz"]),
        "nodes": _nodes(channels, findings),
        "channels": _channels(channels),
    }
    text = tomlkit.dumps({name: section for name, section in document.items() if section})
    if table:
        write_atomic(
            listing, format_rows([list(table), *zip(*table.values(), strict=True)]).encode()
        )
    write_atomic(project, text.encode())
    load_project(project)
    return project, guesses


def _look_at(
    folder: Path,
    paths: list[Path],
    settings: ReadingSettings,
    labels: set[str],
    rate_hz: float | None,
) -> _Findings:
    findings = _Findings()
    for path in paths:
        try:
            surveys = survey(path, settings, rate_hz)
        except NoRowsError:
            findings.guesses.append(f"Left out {path}, which has no rows of numbers.")
            continue
        findings.paths.append(path)
        findings.columns.append(columns_of(surveys, labels))
        names = (column.name for found in surveys for column in found.table.columns)
        findings.names.append(set(map(key, names)))
        for clock in (found.clock for found in surveys):
            if clock and clock.unit and not stated_unit(clock.columns[0]):
                findings.time_units.add(clock.unit)
                findings.guessed_rates += [clock.rate_hz] if clock.is_guess else []
    if not findings.paths:
        raise NotwhoError(f"{folder}: holds no recordings. Add CSV, text, xlsx, mat or npz files.")
    return findings


def _leave_out_strays(findings: _Findings) -> None:
    """One table of participants, or one false start, must not set the channels or the window."""
    for index, reason in reversed(find_strays(findings.columns).items()):
        findings.guesses.append(f"Left out {findings.paths[index]}, which {reason}.")
        del findings.paths[index], findings.columns[index], findings.names[index]


def _draft_listing(
    folder: Path, findings: _Findings, inside: list[str], public: str | None
) -> dict[str, list[str]]:
    paths = [path.relative_to(folder) for path in findings.paths]
    wanted = {"activity", "person"}
    if key(public or "") in inside or set(inside) & set(PUBLIC_COLUMNS):
        wanted.remove("activity")
    if set(inside) & set(PERSON_COLUMNS):
        wanted.remove("person")
    columns = label_paths(list(paths), wanted)
    joined = sum(not path.is_file() for path in findings.paths)
    findings.guesses.append(
        f"Recordings: {len(paths)}"
        + (f" ({joined} of several files, joined by time)." if joined else ".")
    )
    for name, values in columns.items():
        classes = sorted({value.casefold(): value for value in values}.values())
        listed = ", ".join(classes[:8]) + (", …" if classes[8:] else "")
        findings.guesses.append(f"From the paths, {name} is one of {len(classes)}: {listed}.")
    return {"file": [path.as_posix() for path in paths], **columns}


def _choose_labels(
    folder: Path, listed: list[str], inside: list[str], public: str | None, private: tuple[str, ...]
) -> tuple[str, tuple[str, ...]]:
    known = {key(name): name for name in (*inside, *listed)}
    for name in (*private, *([public] if public else [])):
        if key(name) not in known:
            raise NotwhoError(
                f"{folder}: found no label {name!r}.{hint(name, tuple(known.values()))}"
            )
    private = private or tuple(
        known[name] for name in PRIVATE_COLUMNS if name in known and name != key(public or "")
    )
    options = [known[name] for name in PUBLIC_COLUMNS if name in known] + listed
    public = public or next((name for name in options if name not in private), None)
    if public is None:
        raise NotwhoError(
            f"{folder}: neither the paths nor a column tell classes apart. Put each class in its "
            "own folder (walk/anna.csv, run/anna.csv), or name a column with --public."
        )
    return public, private


def _timing(
    channels: dict[str, list[Found]], rate_hz: float | None, guesses: list[str]
) -> dict[str, Any]:
    recordings = list(zip(*channels.values(), strict=True))
    rates = [max(found.rate_hz or 0 for found in columns) for columns in recordings]
    if not rate_hz and any(rates):
        # The slower recordings set it, since resampling cannot add detail.
        known = sorted(filter(None, rates))
        usual = known[len(known) // 4]
        rounded = float(f"{usual:.2g}")
        rate_hz = rounded if abs(rounded / usual - 1) < 0.01 else float(f"{usual:.3g}")
        rate_hz = 100 if rate_hz > _HIGHEST_RATE_HZ else rate_hz
        guesses.append(f"Rate: {rate_hz:g} Hz (recorded at {known[0]:.4g} to {known[-1]:.4g} Hz).")
    elif not rate_hz:
        rate_hz = _USUAL_RATE_HZ
        guesses.append(
            f"No file tells the time, so {rate_hz} Hz is assumed. Correct it with --rate."
        )
    lengths = [
        min(found.rows * rate_hz / (found.rate_hz or rate_hz) for found in columns)
        for columns in recordings
    ]
    usual_window = min(max(round(_WINDOW_SECONDS * rate_hz), 8), 256)
    window = max(1, int(min(usual_window, 0.8 * min(lengths), statistics.median(lengths) / 3)))
    hop = max(1, window // 4)
    guesses.append(f"Windows: {window} samples ({window / rate_hz:.3g} s), one every {hop}.")
    return {"rate_hz": int(rate_hz) if rate_hz % 1 == 0 else rate_hz, "window": window, "hop": hop}


def _reading(settings: ReadingSettings, findings: _Findings, rate_hz: float) -> dict[str, Any]:
    """A guessed time unit would bind every later file, so it is written only where needed."""
    section = settings.model_dump(mode="json", exclude_defaults=True)
    if rates := findings.guessed_rates:
        units = sorted(findings.time_units)
        findings.guesses.append(
            f"Time with no unit is in {' or '.join(units)}. Correct it with --set time_unit=UNIT."
        )
        is_told_by_rate = (
            _SLOWEST_GUESS * rate_hz < min(rates) and max(rates) <= FASTEST_GUESS * rate_hz
        )
        if len(units) == 1 and not is_told_by_rate:
            section["time_unit"] = units[0]
            findings.guesses[-1] += " As read.time_unit, it also holds for later recordings."
    return section


def _nodes(channels: dict[str, list[Found]], findings: _Findings) -> dict[str, Any]:
    nodes = place_channels(channels)
    head = choose_head(nodes)
    for node, names in nodes.items():
        role = ", the head that the others send to" if node == head else ""
        findings.guesses.append(f"Node {node}{role}: {', '.join(names)}.")
    used = {column.context for found in channels.values() for column in found}
    unused = [c for columns in findings.columns for c in columns if c.context not in used]
    changing = {column.context for column in unused if not column.is_fixed}
    fixed = {column.context for column in unused} - changing
    for left, reason in ((changing, ""), (fixed, ", as constant for a recording or a label")):
        if left:
            listed = ", ".join(sorted(left)[:12]) + (", …" if len(left) > 12 else "")
            findings.guesses.append(f"Columns left out{reason}: {listed}.")
    return {
        node: {"channels": names} | ({"sends_to": head} if head and node != head else {})
        for node, names in nodes.items()
    }


def _channels(channels: dict[str, list[Found]]) -> dict[str, Any]:
    sections: dict[str, dict[str, Any]] = {}
    for name, found in channels.items():
        columns = list({key(column.column): column.column for column in found}.values())
        if list(map(key, columns)) != [key(name)]:
            sections[name] = {"column": columns if columns[1:] else columns[0]}
        if units := Counter(column.unit for column in found if column.unit):
            sections.setdefault(name, {})["unit"] = units.most_common(1)[0][0]
    return sections
