"""Summaries and a crowd's totals. Time that none covers is shown as a gap."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence

from ..events import Json, Span, Summary
from .database import Database
from .days import Tally

_SLACK = 0.05  # of a period, for a node's clock


def add_reports(database: Database, reports: Sequence[Summary | Span]) -> list[bool]:
    """Store them durably, with their minutes. False for each that was there already."""
    tally, fresh = Tally(), []
    with database.transaction(durable=True) as connection:
        stamp = database.stamp
        for report in reports:
            site = database.numbers[report.site]
            if isinstance(report, Summary):
                table, values = "summaries", [*report[1:7], json.dumps(report.totals), site, stamp]
                seconds = {name: n * report.hop_seconds for name, n in report.totals.items()}
            else:
                table, values = "spans", [report.id, site, stamp]
                seconds = {report.label: report.seconds}
            query = f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(values))})"
            fresh.append(connection.execute(query, values).rowcount == 1)
            if fresh[-1]:
                tally.add_period(site, report.time, report.seconds, seconds)
        tally.save(connection, stamp)
    return fresh


def _periods(cursor: sqlite3.Cursor) -> Iterator[Json]:
    names = [column[0] for column in cursor.description]
    for row in cursor:
        period = dict(zip(names, row, strict=True))
        yield period | {"totals": json.loads(period["totals"] or "null")}


def _with_gaps(periods: Iterable[Json]) -> Iterator[Json]:
    before = None
    for period in periods:
        if before:
            end = before["time"] + before["seconds"]
            slack = max(_SLACK * before["seconds"], 2 * before["hop_seconds"])
            if (missing := period["time"] - end) > slack:
                yield dict.fromkeys(period) | {"time": end, "seconds": missing}
        yield period
        before = period


def read_summaries(
    connection: sqlite3.Connection, site: int, start: float, end: float
) -> Iterator[Json]:
    """Those that start from `start` until `end`. A gap has only a time and a length."""
    query = (
        "SELECT time, seconds, node, id, model, hop_seconds, totals FROM summaries"
        " WHERE site = ? AND time >= ? AND time < ? ORDER BY time, rowid"
    )
    return _with_gaps(_periods(connection.execute(query, (site, start, end))))


def read_totals(connection: sqlite3.Connection, start: float, end: float) -> Iterator[Json]:
    query = (
        "SELECT time, seconds, wearers, noise, model, hop_seconds, totals FROM totals"
        " WHERE time >= ? AND time < ? ORDER BY time, rowid"
    )
    return _with_gaps(_periods(connection.execute(query, (start, end))))


def classes_in(connection: sqlite3.Connection, table: str) -> list[str]:
    query = f"SELECT DISTINCT key FROM {table}, json_each({table}.totals)"
    return [name for (name,) in connection.execute(query)]
