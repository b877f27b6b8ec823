"""Columns that number the rows, and what they and a log tell of rows that were lost."""

import re

import numpy as np
from numpy.typing import NDArray

from ..cells import key
from ..table import Column, Table

_COUNTER = r"(packet|sample|frame)?(counter|index|number|no)|packet|sample|frame|seq|idx"
_SAVED_AGAIN = re.compile(r"\.\.\.\d+|Unnamed: [\d.]+")  # how readr and pandas head a blank
_FEWEST_ROWS = 16  # to tell a counter by its values alone
_RESTART = 1e6  # rows: more than any pause that could be bridged


def row_names(table: Table) -> list[Column]:
    """The first columns, where R or pandas put them. They skip numbers if rows were picked."""
    unnamed = [column for column in table.columns if column.heading.startswith("column_")]
    names: list[Column] = []
    for column in table.columns[:-1] if table.has_names else ():
        # R's `X` may also be an axis.
        is_count = _starts_rising(table, column) and all(map(str.isdigit, column.examples()))
        is_x = is_count and re.fullmatch(r"X(\.\d+)?", column.heading)
        if not (unnamed == [column] or _SAVED_AGAIN.fullmatch(column.heading) or is_x):
            break
        names.append(column)
    return names


def counter_columns(table: Table) -> dict[Column, bool]:
    """Columns that rise by one a row, and for each whether its name says so too."""
    counters, names = {}, row_names(table)
    for column in table.columns:
        is_named = column in names or bool(re.fullmatch(_COUNTER, key(column.name)))
        if column.is_numeric() if is_named else _starts_rising(table, column):
            steps = np.diff(table.numbers(column))
            if len(steps) and np.mean(steps == 1) > (0.8 if is_named else 0.95):
                counters[column] = is_named
    return counters


def _starts_rising(table: Table, column: Column) -> bool:
    """A glance, which spares the channels a pass over all their rows."""
    if len(table) < _FEWEST_ROWS or any(block.dtype.kind not in "fiu" for block in column.blocks):
        return False
    opening = column.blocks[0][:200]
    return bool(4 * np.count_nonzero(opening[1:] > opening[:-1]) >= 3 * (len(opening) - 1))


def row_numbers(table: Table) -> NDArray[np.float64]:
    """Rows counted from 0, and skipping where a counter or the log shows that some were lost."""
    counters = counter_columns(table)
    if not counters and not table.breaks:
        return np.arange(len(table), dtype=np.float64)
    steps = np.ones(len(table) + 1)  # to each row, and past the last
    places = np.searchsorted(table.lines, list(table.breaks))
    np.add.at(steps, places, np.where(list(table.breaks.values()), _RESTART, 1))
    steps = steps[1:-1]
    for column, is_named in counters.items():
        counts = table.numbers(column)
        own = np.nan_to_num(np.diff(counts), nan=1)
        # One with no telling name may count to any number and begin again.
        wraps = (counts[1:] == 0) & np.isin(counts[:-1], (255, 65535)) | (not is_named)
        steps = np.maximum(steps, np.where((own < 0) & ~wraps, _RESTART, own))
    return np.concatenate([[0], np.cumsum(steps)])
