"""A table for each quantity or device, where they share one and a column says whose each row is."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from notwho.common.errors import NotwhoError

from .. import limits
from ..cells import key, shown
from ..people import means_person
from ..table import Column, Table, need_column
from ..timing.clock import own_clock, time_columns

_WHOSE = re.compile(r"(sensor|node|mote|device|source)(id|name|type)?|type")
_LABELS = re.compile(
    r"(activity|label|class|gesture|exercise|action|trial|session)(id|name|label)?"
)


def separate(table: Table, labels: Collection[str]) -> list[Table]:
    """`labels` are the keys of columns that are known to hold labels."""
    if named := table.settings.split_by:
        return _parts(table, [need_column([table], [name], "read.split_by")[1] for name in named])
    if named is False:
        return [table]
    names = [c for c in table.columns if key(c.name) not in labels and _may_name_rows(c)]
    for column in sorted(names, key=lambda column: not _WHOSE.fullmatch(key(column.name))):
        if column not in time_columns(table) and (parts := _parts_by(table, column)):
            return [table for part in parts for table in separate(part, labels)]
    return [table]


def _may_name_rows(column: Column) -> bool:
    """Numbers do so only under a telling heading, or if a few of them take turns."""
    cells = column.examples()
    is_id = len(set(cells)) <= 8 and all(map(str.isdigit, cells)) and cells[::2] != cells[1::2]
    is_named = _WHOSE.fullmatch(key(column.name))
    is_label = means_person(column.name) or _LABELS.fullmatch(key(column.name))
    return not is_label and bool(is_named or is_id or not column.is_numeric())


def _parts_by(table: Table, column: Column) -> list[Table]:
    """None for a label: its classes follow one another, while quantities share their time."""
    index, names = column.texts()
    changes = np.flatnonzero(np.diff(index))
    if not 1 < len(names) <= min(limits.TABLES, len(table) / 2):
        return []
    is_named, recurs = bool(_WHOSE.fullmatch(key(column.name))), len(changes) > 2 * len(names)
    shares_stamps = overlaps = False
    if clock := own_clock(table, None, unit="s"):
        stamps = pd.Series(clock.seconds)
        own, spans = stamps.groupby(index).nunique().sum(), stamps.groupby(index).agg(np.ptp)
        shares_stamps = own > 1.1 * stamps.nunique() and own > 0.9 * len(table)
        steps_back = np.mean(np.diff(stamps)[changes] < 0) > 0.2
        overlaps = steps_back and spans.sum() + spans.max() >= 2 * (stamps.max() - stamps.min())
    if column.is_numeric() and not is_named and not shares_stamps:
        return []
    measured = _measured(table, index)
    is_joint, takes_turns = shares_stamps or overlaps, 3 * len(changes) > 2 * len(table)
    is_sure = (is_joint and recurs) or (len(measured) == 1 and (is_joint or takes_turns))
    if is_named and (is_joint or 10 * len(changes) > len(table)):
        return _parts(table, [column])
    if is_sure and clock and not column.is_numeric():
        return _parts(table, [column])
    if is_joint or takes_turns or (recurs and any(_jumps(c, index) for c in measured)):
        raise NotwhoError(
            f"{table.place}: column {shown(column.name)} ({', '.join(map(shown, names[:3]))}) may "
            "say which quantity or device each row is of. If so, set read.split_by to its name; "
            "if it is a label, to false."
        )
    return []


def _measured(table: Table, index: np.ndarray) -> list[Column]:
    """The columns of numbers that are no time, and do not just follow from whose a row is."""
    numbers = [c for c in table.columns if c.is_numeric() and c not in time_columns(table)]
    return [c for c in numbers if pd.Series(c.texts()[0]).groupby(index).nunique().max() > 1]


def _jumps(column: Column, index: np.ndarray) -> bool:
    """Whether values are far steadier name by name than in the file's order."""
    values = pd.to_numeric(pd.Series(np.concatenate(column.blocks)), errors="coerce")
    return bool(values.diff().abs().mean() > 3 * values.groupby(index).diff().abs().mean())


def _parts(table: Table, by: list[Column]) -> list[Table]:
    index, names = by[0].texts()
    limits.check_count(table.place, len(names))
    measured = [column.heading for column in _measured(table, index)]
    parts = [table.part(name, index == n, by[0]) for n, name in enumerate(names) if name]
    for part, name in zip(parts, filter(None, names), strict=True):
        units = [c.examples()[0] for c in part.columns if key(c.name).startswith("unit")]
        for column in part.columns:
            column.is_channel = column.heading in measured or not measured
            if measured == [column.heading]:
                column.alias, column.unit = name, units[0] if units else column.unit
    return [last for part in parts for last in _parts(part, by[1:])] if by[1:] else parts
