"""Rows expire by the time for which a host has run since they were written.

The wall clock has no say. A host cannot tell a wrong clock from a long absence, and a row that
was deleted early cannot be brought back.
"""

from ..events import UNKNOWN
from . import schema
from .database import Database

DAY = 86400.0
_ROWS_AT_ONCE = 5000  # so that an alarm never waits long behind a deletion
_LONG_LIVED = ("days", "totals")


def prune(database: Database, keep_days: float, keep_totals: float) -> int:
    """Delete some of the rows that have expired, and give their number. 0 days keeps them all."""
    deleted, served = 0, database.served
    with database.transaction() as connection:
        schema.set_fact(connection, "served", served)
        for table in (*schema.SITE_TABLES, "totals"):
            limits = [keep_days, keep_totals] if table in _LONG_LIVED else [keep_days]
            if not all(limits):
                continue
            waiting = "WHERE NOT unpublished" if table == "alarms" else ""
            oldest = f"SELECT rowid AS row, * FROM {table} {waiting} ORDER BY rowid LIMIT :rows"
            spared = ""
            if table == "states":  # a site's newest old change still says what its state was
                spared = (
                    "EXCEPT SELECT row FROM (SELECT max(row) AS row, state FROM old GROUP BY site)"
                    f" WHERE state != '{UNKNOWN}'"
                )
            deleted += connection.execute(
                f"DELETE FROM {table} WHERE rowid IN (WITH old AS"
                f" (SELECT * FROM ({oldest}) WHERE served < :before) SELECT row FROM old {spared})",
                {
                    "before": served - max(limits) * DAY,
                    "rows": _ROWS_AT_ONCE + len(database.numbers),
                },
            ).rowcount
    return deleted
