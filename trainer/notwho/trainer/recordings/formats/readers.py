"""Every table of a recording, by the reader for its format."""

import re
from collections.abc import Collection, Iterator
from io import StringIO
from pathlib import Path

import numpy as np

from notwho.common.errors import NotwhoError

from ...project.data import ReadingRules, ReadingSettings
from .. import limits
from ..cells import is_value, key, shown
from ..sources import ARRAYS, BOOKS, Source, find_sources, is_aside
from ..table import NoRowsError, Table
from ..timing.clock import time_columns
from .arrays import read_arrays
from .books import read_capture, read_sheets
from .quantities import separate
from .text import read_text

_DATE_THEN_READINGS = re.compile(r"1\d{9}(\.\d+)?( -?\d{1,5}(\.\S+)?){9} ")
_HOLDS_NUMBER = re.compile(r"(?<![\w.-])-?\d")


def read_tables(path: Path, reading: ReadingRules, labels: Collection[str] = ()) -> list[Table]:
    """Files and sheets with no rows are passed over, as apps write one for each unused sensor."""
    tables: list[Table] = []
    problem = NotwhoError(f"{path}: has no sheet to read. Check read.table.")
    for source in find_sources(path):
        for found in _read(source, reading.of_file(source.place)):
            if isinstance(found, NoRowsError):
                problem = found
            else:
                _check_texts(found)
                tables += separate(found, set(map(key, labels)))
    if not tables:
        raise problem
    return tables


def _check_texts(table: Table) -> None:
    """No number is dropped without a word, as one after a stamp or in a sentence would be."""
    for column in table.columns:
        cells = column.examples()
        if not table.has_names and _DATE_THEN_READINGS.match(" ".join(cells)):
            raise NotwhoError(
                f"{table.at(0, column)}: {cells[0]} is more likely a date than a reading. Delete "
                "the lines above the samples, and give their rate as read.rate_hz."
            )
        mixed = [c for c in cells if _HOLDS_NUMBER.search(c) and not is_value(c.strip("[]:> "))]
        if 2 * len(mixed) > len(cells) and column not in time_columns(table):
            index, texts = column.texts()
            if len(texts) <= min(4, len(table) // 2 + 1) or np.mean(np.diff(index) != 0) < 0.1:
                continue  # names of devices, or a label
            table.notices.append(
                f"{table.at(0, column)}: {shown(mixed[0])} holds a number among other text, where "
                "it cannot be read. Print all quantities of a sample on one line, with the same "
                "separator after each value and after any stamp."
            )
            if not table.has_names:
                raise NotwhoError(table.notices[-1])


def _read(source: Source, settings: ReadingSettings) -> Iterator[Table | NoRowsError]:
    if source.suffix in ARRAYS:
        yield from read_arrays(source, settings)
    elif source.suffix in BOOKS:
        sheets = [
            (name, text)
            for name, text in read_sheets(source)
            if (key(name) == key(settings.table) if settings.table else not is_aside(name))
        ]
        # Cells that hold numbers are written with a point, whatever the project's text files use.
        settings = settings.model_copy(update={"separator": "\t", "decimal": None})
        for name, text in sheets if sheets[1:] else [("", text) for _, text in sheets]:
            place = f"{source.place}, sheet {name}" if name else source.place
            yield read_text(place, f"{source.name} {name}".strip(), StringIO(text), settings)
    elif source.suffix == ".json" and (capture := read_capture(source, settings)):
        yield capture
    else:
        remedy = 'Set read.encoding ("cp1252" or "utf-16" for most Windows files), or export CSV.'
        with source.text(limits.FILE_BYTES, remedy, settings.encoding) as stream:
            yield read_text(source.place, source.name, stream, settings)
