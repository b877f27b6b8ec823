"""A site's history as CSV that a spreadsheet cannot mistake for formulas."""

import csv
import json
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import TextIO

from notwho.common.errors import NotwhoError

from .database import FILE_NAME, connect, is_empty, unusable

TABLES = {
    "detections": ("time", "window", "label", "state", "missing", "model", "code"),
    "states": ("time", "state"),
    "alarms": ("time", "node", "id", "details", "verdict", "verdict_time"),
    "health": ("time", "node", "status", "details"),
}
_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def export(
    folder: Path,
    table: str,
    output: TextIO,
    since: datetime | None = None,
    until: datetime | None = None,
) -> None:
    """Write one table, oldest row first. A running host is not disturbed."""
    path = folder / FILE_NAME
    if table not in TABLES:
        raise NotwhoError(f"There is no table {table!r}. Choose from {', '.join(TABLES)}.")
    if not path.is_file():
        raise NotwhoError(f"{folder}: has no history. Name a SITE/host folder that was served.")
    if since and until and since >= until:
        raise NotwhoError("--until is not after --since. To get one day, end at the next.")
    columns = TABLES[table]
    span = (
        since.timestamp() if since else float("-inf"),
        until.timestamp() if until else float("inf"),
    )
    # With text quoted, a spreadsheet that splits at semicolons keeps a cell whole too.
    writer = csv.writer(output, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    try:
        with closing(connect(path, write=False)) as connection:
            rows: Iterator[tuple[object, ...]] = iter(())
            if not is_empty(connection, path):
                rows = connection.execute(
                    f"SELECT {', '.join(columns)} FROM {table}"
                    " WHERE time >= ? AND time < ? ORDER BY time, rowid",
                    span,
                )
            output.write(",".join(columns) + "\n")
            writer.writerows(map(_cell, columns, row) for row in rows)
    except sqlite3.Error as error:
        raise unusable(path, error) from error


def export_to_file(
    folder: Path, table: str, path: Path, since: datetime | None, until: datetime | None
) -> None:
    """Streams into a draft, since months of history may not fit in memory."""
    if path.resolve().parent == folder.resolve() and path.suffix != ".csv":
        raise NotwhoError(f"{path}: could replace a file of the site. Name a .csv file.")
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise NotwhoError(f"{path}: would hold CSV, which spreadsheets open too. Name a .csv file.")
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        # Excel reads UTF-8 only after a byte order mark.
        with draft.open("x", encoding="utf-8-sig", newline="") as file:
            export(folder, table, file, since, until)
        draft.replace(path)
    except OSError as error:
        raise NotwhoError(
            f"{path}: cannot be written ({error.strerror}). Name a file in a writable folder."
        ) from error
    finally:
        draft.unlink(missing_ok=True)


def _cell(column: str, value: object) -> object:
    if value is None:
        return ""
    if column.endswith("time") and isinstance(value, float):
        return datetime.fromtimestamp(value, UTC).isoformat(timespec="milliseconds")
    if column == "verdict":
        return "true" if value else "false"
    if not isinstance(value, str):
        return value
    if column == "missing":
        value = " ".join(json.loads(value))
    if value.lstrip().startswith(_FORMULA_STARTS) or value.startswith(("\t", "\r", "\n")):
        return "'" + value
    return value
