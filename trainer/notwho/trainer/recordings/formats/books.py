"""Workbooks and JSON captures as tab-separated text, so that they are read as text is."""

import json
import re
from collections.abc import Iterable, Iterator
from datetime import timedelta
from io import BytesIO, StringIO

import numpy as np
from pydantic import TypeAdapter
from python_calamine import CalamineWorkbook

from notwho.common.errors import NotwhoError

from ...project.data import Rate, ReadingSettings
from .. import limits
from ..cells import as_text, shown
from ..sources import Source, check_archive, unpacking
from ..table import NoRowsError, Table
from .text import read_text


def read_sheets(source: Source) -> Iterator[tuple[str, str]]:
    """Each sheet's name and text. Line numbers are the sheet's row numbers."""
    content = source.read(limits.BOOK_BYTES)
    with unpacking(source.place):
        with check_archive(source.place, content) as archive:
            for name in archive.namelist():
                if "worksheets/" in name:
                    _check_extent(source.place, archive.read(name))
        book = CalamineWorkbook.from_filelike(BytesIO(content))
        for name in book.sheet_names:
            yield name, _as_text(book.get_sheet_by_name(name).to_python(skip_empty_area=False))


def read_capture(source: Source, settings: ReadingSettings) -> Table | NoRowsError | None:
    """An object of `interval_ms`, `sensors` and `values`. None for JSON with a row on each line."""
    content = source.read(limits.BOOK_BYTES)
    try:
        found = json.loads(content)
        found = found.get("payload", found)
        names = ["time (s)", *(f"{s['name']} ({s.get('units', '')})" for s in found["sensors"])]
        step = TypeAdapter(Rate).validate_python(1000 / float(found["interval_ms"])) ** -1
        values = np.array(found["values"], float).reshape(len(found["values"]), len(names) - 1)
        rows = np.c_[np.arange(len(values)) * step, values].tolist()
    except (ValueError, LookupError, TypeError, AttributeError, RuntimeError, ArithmeticError) as e:
        fault = f"is no JSON of interval_ms, sensors and their values ({shown(e)}). Export CSV."
        return None if "Extra data" in str(e) else NoRowsError(f"{source.place}: {fault}")
    own = ReadingSettings(separator="\t", bad_rows=settings.bad_rows, max_gap_s=settings.max_gap_s)
    return read_text(source.place, source.name, StringIO(_as_text([names, *rows])), own)


def _check_extent(place: str, sheet: bytes) -> None:
    """The reader fills the whole rectangle, so one far cell would take all memory."""
    letters = set(re.findall(rb" r=[\"']([A-Z]+)\d", sheet))
    last = max(letters, key=lambda name: (len(name), name), default=b"")
    width = sum((c - 64) * 26**n for n, c in enumerate(reversed(last[:4])))
    height = max(map(int, set(re.findall(rb" r=[\"'][A-Z]*(\d{1,12})", sheet))), default=0)
    limits.check_shape(place, 0, width)
    if width * height > limits.SHEET_CELLS:
        raise NotwhoError(f"{place}: a sheet has over {limits.SHEET_CELLS:,} cells. Save as CSV.")


def _as_text(rows: Iterable[Iterable[object]]) -> str:
    cells = ((c.total_seconds() if isinstance(c, timedelta) else c for c in row) for row in rows)
    return "\n".join("\t".join(map(as_text, row)) for row in cells).replace('"', "'")
