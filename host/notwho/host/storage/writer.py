"""Keeps the disk off the event loop: one thread does all the sites' database work, in order."""

import asyncio
import sqlite3
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from notwho.common.errors import NotwhoError

from ..settings import Settings
from ..throttle import Throttle
from .database import Database, Row
from .retention import DAY, CautiousClock

FLUSH_SECONDS = 1.0
_PRUNE_SECONDS = 600.0
_SITES_AT_ONCE = 20
_MOST_WAITING = 100_000  # rows held for a slow disk
_MOST_RETRIED = 10_000  # rows held for a disk that refuses them

Result = TypeVar("Result")


class StorageError(NotwhoError):
    """The database refused. It has been reported already."""


class Writer:
    def __init__(self, databases: dict[str, Database], settings: Settings) -> None:
        self.problems: dict[str, str] = {}  # by site, until its rows are stored again
        self.rows_dropped = 0
        self._databases = databases
        self._settings = settings
        self._thread = ThreadPoolExecutor(1, "notwho-storage")
        self._rows: defaultdict[str, list[Row]] = defaultdict(list)
        self._waiting = 0
        self._throttle = Throttle()
        now, wall = time.monotonic(), time.time()
        self._clocks = {
            site: CautiousClock(database.last_time or wall, now)
            for site, database in databases.items()
        }

    def add(self, row: Row) -> None:
        if self._waiting < _MOST_WAITING:
            self._waiting += 1
            self._rows[row.site].append(row)
        else:
            self.rows_dropped += 1
            self._throttle.warn("slow", "The disk cannot keep up: some history is not stored.")

    async def call(self, site: str, work: Callable[[Database], Result]) -> Result:
        database = self._databases[site]
        try:
            return await asyncio.wrap_future(self._thread.submit(work, database))
        except sqlite3.Error as error:
            self.problems[site] = problem = (
                f"{database.path}: cannot store ({error}). Detection goes on, but alarms are "
                "not acknowledged. Free some space or check the disk."
            )
            self._throttle.warn("refused", problem)
            raise StorageError(problem) from error

    async def _flush_site(self, site: str) -> None:
        if not (rows := self._rows.pop(site, None)):
            return
        self._waiting -= len(rows)
        codes = self._settings.store_codes
        try:
            await self.call(site, lambda database: database.append(rows, codes=codes))
        except StorageError:
            kept = rows[-(_MOST_RETRIED // len(self._databases) + 1) :]
            self.rows_dropped += len(rows) - len(kept)
            self._waiting += len(kept)
            self._rows[site][:0] = kept
        else:
            self.problems.pop(site, None)

    async def flush(self, *sites: str) -> None:
        """Store what is waiting. A few sites at a time, so that an alarm can go in between."""
        waiting = list(sites or self._rows)
        for at in range(0, len(waiting), _SITES_AT_ONCE):
            group = waiting[at : at + _SITES_AT_ONCE]
            await asyncio.shield(asyncio.gather(*map(self._flush_site, group)))

    async def keep_flushing(self) -> None:
        while True:
            await asyncio.sleep(FLUSH_SECONDS)
            await self.flush()

    async def _prune(self, site: str, before: float) -> None:
        with suppress(StorageError):
            while await self.call(site, lambda database: database.prune(before)):
                pass

    async def keep_pruning(self) -> None:
        while self._settings.keep_days:
            for site, clock in self._clocks.items():
                today = clock.read(time.time(), time.monotonic())
                await self._prune(site, today - self._settings.keep_days * DAY)
            await asyncio.sleep(_PRUNE_SECONDS)

    async def close(self) -> None:
        await self.flush()
        self._thread.shutdown()
