"""What a look at every recording finds: its columns, its clock, and whether it belongs."""

import time
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from notwho.common.errors import NotwhoError

from ..project.data import ReadingRules
from ..recordings.cells import key, means_person
from ..recordings.describe import Survey, survey
from ..recordings.sources import find_sources
from ..recordings.table import NoRowsError
from .channels import Found, columns_of, find_strays

_EARLIEST_DATE = 1.42e9  # 2015. A board's millis() looks like an earlier one for a week
_MOST_NOTICES = 5


@dataclass
class Findings:
    paths: list[Path] = field(default_factory=list)
    columns: list[list[Found]] = field(default_factory=list)
    names: list[set[str]] = field(default_factory=list)  # of all columns, as keys
    used: set[Path] = field(default_factory=set)  # files that were read, or are said not to be
    time_units: set[str] = field(default_factory=set)  # of clocks that state none
    guessed_rates: list[float] = field(default_factory=list)  # of those that only a rate settles
    guesses: list[str] = field(default_factory=list)


def look_at(
    folder: Path,
    paths: list[Path],
    reading: ReadingRules,
    labels: Collection[str],
    rate_hz: float | None,
    may_leave_out: bool,
) -> Findings:
    findings, notices = Findings(), []
    for path in paths:
        try:
            surveys = survey(path, reading, rate_hz, labels)
        except NoRowsError:
            findings.guesses.append(f"Left out {path}, which has no rows of numbers.")
            findings.used.add(path)
            continue
        names = {key(column.name) for found in surveys for column in found.table.columns}
        findings.paths.append(path)
        findings.columns.append(columns_of(surveys, {*labels, *filter(means_person, names)}))
        findings.names.append(names)
        for source in find_sources(path):
            if any(found.table.place.startswith(source.place) for found in surveys):
                findings.used.add(source.path)
        for found in surveys:
            notices += found.table.notices
            _note_clock(findings, found, rate_hz)
    if not findings.paths:
        raise NotwhoError(
            f"{folder}: holds no recordings. Add CSV, text, JSON, xlsx, mat or npz files."
        )
    findings.guesses += notices[:_MOST_NOTICES]
    if more := len(notices[_MOST_NOTICES:]):
        findings.guesses.append(f"There are {more} more such notices. See `notwho inspect`.")
    # One table of participants, or one false start, must not set the channels or the window.
    for index, reason in reversed(find_strays(findings.columns).items()) if may_leave_out else ():
        findings.guesses.append(f"Left out {findings.paths[index]}, which {reason}.")
        del findings.paths[index], findings.columns[index], findings.names[index]
    return findings


def _note_clock(findings: Findings, found: Survey, rate_hz: float | None) -> None:
    table, clock = found.table, found.clock
    if not (clock and clock.unit and clock.is_guess) or table.stated_rate_hz:
        return
    findings.time_units.add(clock.unit)
    if not clock.is_dated:
        findings.guessed_rates.append(clock.rate_hz)
    elif not rate_hz and clock.rate_hz <= 1 and clock.unit != "days":
        latest = np.nanmax(clock.seconds)
        if not _EARLIEST_DATE < latest < time.time() + 86_400:
            raise NotwhoError(
                f"{table.place}: column {clock.columns[0].name!r} may hold dates in "
                f"{time.gmtime(latest).tm_year}, at {clock.rate_hz:.4g} Hz, or a board's uptime, "
                f"at {1000 * clock.rate_hz:.4g} Hz. Give --rate, or --set time_unit=UNIT."
            )
