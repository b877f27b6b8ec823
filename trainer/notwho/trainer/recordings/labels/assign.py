"""A label's class for each window: from the list, from a column, or from intervals."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from notwho.common.errors import NotwhoError

from ...project.data import LabelSettings
from ...project.schema import Project, locate
from .. import limits
from ..cells import MAYBE_THOUSANDS, as_text, is_moment, is_number, key, parse_number, shown, tidy
from ..listing import FILE, Entry, Sheet, read_sheet
from ..recording import Recording
from ..table import find_column
from ..timing.moments import DAY, EPOCHS, parse_moments
from ..timing.steps import Seconds

START = ("start", "starts", "starttime", "begin", "from", "onset", "firstrow", "startrow")
END = ("end", "ends", "endtime", "stop", "to", "until", "offset", "lastrow", "endrow")
_AS_FLOAT = re.compile(r"\d+\.00?|\d(\.\d+)?[eE]\+?\d\d?")  # a row, as sheets and NumPy save it
_OFFSET = re.compile(r":\d\d.*([+-](?!00:?00)\d|(?!GMT)[A-Z]{2}T|MES?Z)")


class Labeller:
    """One label of a project. Classes are numbered as they are met; 0 is for no class."""

    def __init__(self, name: str, project: Project, listing: Sheet) -> None:
        self.name = name
        self.classes = [""]
        # By the list's line: each spelling of a class that its recording has, and where.
        self._spellings: dict[int, dict[tuple[int, str], str]] = {}
        self._met: dict[tuple[int, str], str] = {}
        self._rule = project.labels.get(name, LabelSettings())
        self._column = self._rule.column or name
        self._listing = listing
        self._listed = listing.find(self._column)
        self._may_be_blank = name in project.data.private and self._listed is not None
        self._numbers = {"": 0}
        self._mapped = {_folded(old): new for old, new in (self._rule.map or {}).items()}
        path = locate(self._rule.intervals, project.path) if self._rule.intervals else None
        self._intervals = path and _Intervals(path, self._column)

    def label(self, entry: Entry, recording: Recording) -> NDArray[np.intp]:
        """The class of each sample."""
        self._met = self._spellings[entry.line] = {}
        if self._intervals:
            each = np.full(len(recording.samples), self._number("", ""))
            for place, rows, text in self._intervals.within(entry.path, recording):
                each[rows] = self._number(text, place)
            return each
        listed = "" if self._listed is None else tidy(entry.cells[self._listed])
        place = f"{self._listing.path}: line {entry.line}"
        if not listed and (found := find_column(recording.tables, [self._column])):
            table, column = found
            seconds = recording.times_of(table)
            index, texts = column.texts()
            where = f"{table.place}: column {shown(column.name)}"
            numbers = np.array([self._number(text, where) for text in texts])[index]
            return _held(numbers, seconds, recording)
        if not (listed or self._rule.default or self._may_be_blank):
            raise NotwhoError(
                f"{place}: has no {shown(self._column)}, and {entry.path.name} has no such column. "
                f"Fill it in, or name the column with labels.{self.name}.column."
            )
        return np.full(len(recording.samples), self._number(listed, place))

    def numbers(self, names: Iterable[str]) -> list[int]:
        """Those of these classes, however they are spelt."""
        return [self._numbers.get(_folded(name), 0) for name in names]

    def respell(self, entries: Iterable[Entry]) -> list[str]:
        """Name each class as the first of these recordings does. Gives notices about the others."""
        names: dict[int, str] = {}
        notices = []
        for entry in entries:
            for (number, name), place in self._spellings[entry.line].items():
                first = self.classes[number] = names.setdefault(number, name)
                if name != first and not is_number(name):
                    notices.append(f"{place}: {shown(name)} is taken as {shown(first)}.")
        return notices

    def respelt(self, labels: NDArray[np.str_]) -> NDArray[np.str_]:
        names, index = np.unique(labels, return_inverse=True)
        return np.asarray(np.array(self.classes)[self.numbers(names)][index])

    def _number(self, text: str, place: str) -> int:
        name = self._derive(text, place)
        number = self._numbers.setdefault(_folded(name), len(self.classes))
        if number == len(self.classes):
            self.classes.append(name)
            if number > limits.CLASSES:
                raise NotwhoError(
                    f"{place}: {self.name!r} has over {limits.CLASSES} classes. "
                    f"Group its values with labels.{self.name}.thresholds or map."
                )
        self._met.setdefault((number, name), place)
        return number

    def _derive(self, text: str, place: str) -> str:
        rule = self._rule
        if text and rule.thresholds and rule.classes:
            try:
                value = parse_number(text)
            except ValueError:
                raise NotwhoError(
                    f"{place}: {shown(text)} is not a plain number. "
                    f"Mend it, since labels.{self.name} has thresholds."
                ) from None
            level = int(np.searchsorted(rule.thresholds, value, "right"))
            text = "" if math.isnan(value) else rule.classes[level]
        elif text and rule.map is not None:
            text = self._mapped.get(_folded(text), rule.default or text)
        return text or rule.default or ""


def _folded(name: str) -> str:
    """Spellings of one class: `Walk` and `walk.`, `1` and `1.0`. Single letters keep their case."""
    name = unicodedata.normalize("NFKC", name)
    if re.fullmatch(r"-?\d+\.0+", name):
        return as_text(float(name))
    return name.casefold().rstrip(".") or name if len(name) > 1 else name


def _held(numbers: NDArray[np.intp], seconds: Seconds, recording: Recording) -> NDArray[np.intp]:
    """For each sample, the class of the latest row."""
    if len(numbers) == len(recording.seconds) and len(recording.times) == 1:
        return numbers
    order = np.argsort(seconds, kind="stable")
    rows = np.searchsorted(seconds[order], recording.seconds + 1e-3 / recording.rate_hz, "right")
    return np.concatenate([[0], numbers[order]])[rows]


def majority(each: NDArray[np.intp], starts: NDArray[np.int64], length: int) -> NDArray[np.intp]:
    """The class that most of each window's samples have."""
    changes = np.flatnonzero(np.diff(each))
    mixed = np.searchsorted(changes, starts) != np.searchsorted(changes, starts + length - 1)
    found = each[starts]
    for window in np.flatnonzero(mixed):
        inside = each[starts[window] : starts[window] + length]
        # A tie goes to the later class, whatever the classes' numbers.
        found[window] = inside[length - 1 - np.bincount(inside)[inside][::-1].argmax()]
    return found


class _Intervals:
    """A table of `file`, `start`, `end` and a class. Without `file`, rows fit every recording."""

    def __init__(self, path: Path, column: str) -> None:
        self._sheet = sheet = read_sheet(path, START)
        found = [sheet.find(*START), sheet.find(*END), sheet.find(column, "label", "class")]
        self._columns = [position for position in found if position is not None]
        if len(self._columns) < 3:
            raise NotwhoError(f"{path}: needs the columns start, end and {column}. Add them.")
        bounds = [cells[at] for cells in sheet.rows.values() for at in self._columns[:2]]
        marks = "".join(c for c in bounds if is_number(c) and not MAYBE_THOUSANDS.fullmatch(c))
        self._mark = "".join(set(marks) & set(".,"))  # beside 2.5, 1,200 is over a thousand
        self._counts_rows = key(sheet.names[self._columns[0]]).endswith("row")
        file = sheet.find(*FILE)
        self._lines: dict[Path | None, list[int]] = defaultdict(list)
        for line, cells in sheet.rows.items():
            named = None if file is None or not cells[file] else locate(cells[file], path)
            if named and "*" not in named.name and not named.exists():
                raise NotwhoError(f"{path}: line {line}: there is no {named}. Mend its path.")
            self._lines[named and named.resolve()].append(line)

    def within(self, path: Path, recording: Recording) -> list[tuple[str, slice, str]]:
        """The place, the samples and the class of each interval of a recording."""
        found = []
        for line in self._lines[None] + self._lines[path.resolve()]:
            place = f"{self._sheet.path}: line {line}"
            start, end, text = (self._sheet.rows[line][position] for position in self._columns)
            if self._counts_rows:
                bounds = _row_times(start, end, recording, place)
            else:
                bounds = np.array([_moment(c, self._mark, recording, place) for c in (start, end)])
            if bounds[0] >= bounds[1]:
                raise NotwhoError(f"{place}: the end is not after the start. Mend it.")
            rows = np.searchsorted(recording.seconds, bounds - 1e-3 / recording.rate_hz)
            if rows[0] == rows[1] and line not in self._lines[None]:
                recording.notices.append(f"{place}: lies outside {path.name}.")
            found.append((place, slice(*rows), tidy(text)))
        return found


def _row_times(first: str, last: str, recording: Recording, place: str) -> NDArray[np.float64]:
    """Rows count from 1, in the file of the first channel, and the last is included."""
    first, last = (as_text(float(c)) if _AS_FLOAT.fullmatch(c) else c for c in (first, last))
    if not (first.isdecimal() and last.isdecimal() and 0 < int(first) <= int(last)):
        raise NotwhoError(f"{place}: needs a first and a last row, counted from 1. Mend it.")
    table, seconds = next(iter(recording.times.items()))
    inside = seconds[np.argsort(table.lines)][int(first) - 1 : int(last)]
    start, end = (extreme.reduce(inside, initial=np.nan) for extreme in (np.fmin, np.fmax))
    return np.array([start, end + 0.5 / recording.rate_hz])


def _moment(cell: str, mark: str, recording: Recording, place: str) -> float:
    """Seconds or `m:ss` from the first sample, a time of day, or a date and time."""
    origin = float(recording.seconds[0])
    if found := re.fullmatch(r"(\d+):(\d\d)", cell):
        if recording.is_dated:
            raise NotwhoError(f"{place}: {cell!r} may be minutes or hours. Write h:mm:ss.")
        return origin + int(found[1]) * 60 + int(found[2])
    if is_moment(cell):
        seconds = float(parse_moments([cell], recording.tables[0].settings, lambda _: place)[0])
        texts = [c.columns[-1].examples()[0] for c in recording.clocks.values() if not c.unit]
        if any(map(_OFFSET.search, texts)) and not re.search(f"Z|UTC|{_OFFSET.pattern}", cell):
            recording.notices.append(f"{place}: has no zone, so is UTC. Add one, as in the rows.")
        if seconds < EPOCHS[0] and (recording.is_dated or texts):
            return origin // DAY * DAY + seconds
    elif is_number(cell):
        seconds = parse_number(cell, mark if len(mark) == 1 else max(".,", key=cell.rfind), True)
    else:
        raise NotwhoError(f"{place}: {shown(cell)} is no time. Write seconds, or a date and time.")
    if seconds > EPOCHS[0] and not recording.is_dated:
        raise NotwhoError(f"{place}: {recording.path.name} has no dates. Write elapsed seconds.")
    return seconds if seconds > EPOCHS[0] else origin + seconds
