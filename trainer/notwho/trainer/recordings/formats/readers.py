"""Every table of a recording, by the reader for its format."""

import io
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from notwho.common.errors import NotwhoError

from ...project.data import ReadingSettings
from .. import limits
from ..cells import key
from ..sources import ARRAYS, BOOKS, Source, find_sources, is_aside
from ..table import NoRowsError, Table
from .arrays import read_arrays
from .books import read_sheets
from .text import read_text

_WHOSE = re.compile(r"(sensor|node|mote|device|source)(id|name|type)?|type")


def read_tables(path: Path, settings: ReadingSettings) -> list[Table]:
    """Files and sheets with no rows are passed over, as apps write one for each unused sensor."""
    tables: list[Table] = []
    problem = NotwhoError(f"{path}: has no sheet to read. Check read.table.")
    for source in find_sources(path):
        for read in _readers(source, settings):
            try:
                tables += [part for table in read() for part in _untangled(table)]
            except NoRowsError as error:
                problem = error
    if not tables:
        raise problem
    return tables


def _untangled(table: Table) -> list[Table]:
    """A table for each sensor, where their rows take turns and a column says whose each is."""
    for column in table.columns:
        if _WHOSE.fullmatch(key(column.name)):
            index, names = column.texts()
            if len(names) <= limits.TABLES and 10 * np.count_nonzero(np.diff(index)) > len(index):
                return [
                    table.part(name, index == n, column) for n, name in enumerate(names) if name
                ]
    return [table]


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
    encoding = settings.encoding or "utf-8-sig"
    try:
        with source.open(limits.FILE_BYTES) as raw, io.TextIOWrapper(raw, encoding) as text:
            return [read_text(source.place, source.name, text, settings)]
    except UnicodeError:
        raise NotwhoError(
            f"{source.place}: is not {encoding.removesuffix('-sig').upper()} text. Set "
            'read.encoding ("cp1252" or "utf-16" for most Windows files), or export it as CSV.'
        ) from None
