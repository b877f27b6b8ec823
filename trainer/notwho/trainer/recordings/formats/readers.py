"""Every table of a recording, by the reader for its format."""

import io
import re
from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path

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

# A decimal, a number after a mark such as `>` or `=`, or two numbers.
_HOLDS_NUMBER = re.compile(r"(?<![\w.])\d+[.,]\d|[:=>\]] *-?\d+\b|\b\d+:? +-?\d")


def read_tables(path: Path, reading: ReadingRules, labels: Collection[str] = ()) -> list[Table]:
    """Files and sheets with no rows are passed over, as apps write one for each unused sensor."""
    tables: list[Table] = []
    problem = NotwhoError(f"{path}: has no sheet to read. Check read.table.")
    for source in find_sources(path):
        for read in _readers(source, reading.of_file(source.place)):
            try:
                for table in read():
                    _check_texts(table)
                    tables += separate(table, set(map(key, labels)))
            except NoRowsError as error:
                problem = error
    if not tables:
        raise problem
    return tables


def _check_texts(table: Table) -> None:
    """No number is dropped without a word, as one after a stamp or in a sentence would be."""
    for column in table.columns:
        cells = column.examples()
        mixed = [cell for cell in cells if _HOLDS_NUMBER.search(cell) and not is_value(cell)]
        if 2 * len(mixed) > len(cells) and len(column.texts()[1]) > min(4, len(table) // 2):
            if column in time_columns(table):
                continue
            table.doubts.append(
                f"{table.at(0, column)}: {shown(mixed[0])} holds a number among other text, where "
                "it cannot be read. Print all quantities of a sample on one line, with the same "
                "separator after each value and after any stamp."
            )
            if not table.has_names:
                raise NotwhoError(table.doubts[-1])


def _readers(source: Source, settings: ReadingSettings) -> Iterator[Callable[[], list[Table]]]:
    if source.suffix in ARRAYS:
        yield partial(read_arrays, source, settings)
    elif source.suffix in BOOKS:
        sheets = [
            (name, text)
            for name, text in read_sheets(source)
            if (key(name) == key(settings.table) if settings.table else not is_aside(name))
        ]
        for name, text in sheets:
            yield partial(_read_sheet, source, name if len(sheets) > 1 else "", text, settings)
    else:
        yield partial(_read_file, source, settings)


def _read_sheet(source: Source, name: str, text: str, settings: ReadingSettings) -> list[Table]:
    # Cells that hold numbers are written with a point, whatever the project's text files use.
    settings = settings.model_copy(update={"separator": "\t", "decimal": None})
    place = f"{source.place}, sheet {name}" if name else source.place
    return [read_text(place, f"{source.name} {name}".strip(), io.StringIO(text), settings)]


def _read_file(source: Source, settings: ReadingSettings) -> list[Table]:
    if source.suffix == ".json" and (capture := read_capture(source)):
        return _read_sheet(source, "", capture, ReadingSettings(header_line=1))
    encoding = settings.encoding or "utf-8-sig"
    try:
        with source.open(limits.FILE_BYTES) as raw, io.TextIOWrapper(raw, encoding) as text:
            return [read_text(source.place, source.name, text, settings)]
    except UnicodeError:
        raise NotwhoError(
            f"{source.place}: is not {encoding.removesuffix('-sig').upper()} text. Set "
            'read.encoding ("cp1252" or "utf-16" for most Windows files), or export it as CSV.'
        ) from None
