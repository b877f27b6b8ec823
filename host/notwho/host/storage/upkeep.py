"""Slow work on the databases, done while the host already takes frames."""

import asyncio
import sqlite3
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress

from ..settings import Settings
from . import files
from .database import Database
from .days import count_earlier_states
from .retention import DAY, prune
from .writer import StorageError, Writer

_PRUNE_SECONDS = 600.0


async def check_all(writer: Writer) -> None:
    for database in writer.databases:
        while not database.is_checked:
            try:
                await _check(database)
            except (sqlite3.OperationalError, OSError):  # locked, as on a full disk
                await asyncio.sleep(60)
                continue
            except sqlite3.DatabaseError as error:
                database.damage = str(error)
                writer.report(database, error)
            database.is_checked = True


async def _check(database: Database) -> None:
    with closing(files.connect(database.path, "ro", patience=0)) as connection:
        checking = asyncio.ensure_future(asyncio.to_thread(files.check, connection))
        try:
            await asyncio.shield(checking)
        except asyncio.CancelledError:
            while not checking.done():  # an interrupt is lost if the check has yet to begin
                connection.interrupt()
                await asyncio.wait([checking], timeout=0.05)
            checking.exception()
            raise


def _count_some(database: Database) -> bool:
    with database.transaction() as connection:
        return count_earlier_states(connection, database.stamp)


async def keep_pruning(
    writer: Writer, settings: Settings, on_pruned: Callable[[Database], Awaitable[None]]
) -> None:
    def prune_some(database: Database) -> int:
        return prune(database, settings.keep_days, settings.keep_totals)

    while True:
        await writer.flush()
        for database in writer.databases:
            with suppress(StorageError):
                while await writer.read(database, _count_some):
                    pass
                pruned = False
                while await writer.read(database, prune_some):
                    pruned = True
                if pruned:
                    await on_pruned(database)
        await asyncio.sleep(max(1, min(_PRUNE_SECONDS, settings.keep_days * DAY / 4 or DAY)))
