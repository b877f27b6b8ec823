"""Workbooks and JSON captures as tab-separated text, so that they are read as text is."""

import datetime
import json
import re
from collections.abc import Iterator
from io import BytesIO
from itertools import chain

from python_calamine import CalamineWorkbook

from notwho.common.errors import NotwhoError

from .. import limits
from ..cells import as_text
from ..sources import Source, check_archive, unpacking
from ..table import NoRowsError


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
            rows = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
            yield name, "\n".join("\t".join(map(_cell_text, row)) for row in rows)


def read_capture(source: Source) -> str | None:
    """An object of `interval_ms`, `sensors` and `values`. None for JSON with a row on each line."""
    content = source.read(limits.BOOK_BYTES)
    try:
        found = json.loads(content)
        found = found.get("payload", found)
        names = [f"{one['name']} ({one.get('units', '')})" for one in found["sensors"]]
        step = float(found["interval_ms"])
        rows = [row if isinstance(row, list) else [row] for row in found["values"]]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        if getattr(error, "msg", "") == "Extra data":
            return None
        raise NoRowsError(
            f"{source.place}: is no whole JSON capture, with interval_ms, sensors and values. "
            "Export it again, or as CSV."
        ) from None
    table = chain([["time (ms)", *names]], ([n * step, *row] for n, row in enumerate(rows)))
    return "\n".join("\t".join(map(_cell_text, row)) for row in table)


def _check_extent(place: str, sheet: bytes) -> None:
    """The reader fills the whole rectangle, so one far cell would take all memory."""
    letters = set(re.findall(rb" r=[\"']([A-Z]+)\d", sheet))
    width = max(
        (sum((c - 64) * 26**n for n, c in enumerate(reversed(name[:4]))) for name in letters),
        default=0,
    )
    height = max(map(int, set(re.findall(rb" r=[\"'][A-Z]*(\d{1,12})", sheet))), default=0)
    limits.check_shape(place, 0, width)
    if width * height > limits.SHEET_CELLS:
        raise NotwhoError(
            f"{place}: has a sheet of over {limits.SHEET_CELLS:,} cells. Save as CSV."
        )


def _cell_text(cell: object) -> str:
    if isinstance(cell, datetime.timedelta):
        return str(cell.total_seconds())
    return as_text(cell).replace('"', "'")
