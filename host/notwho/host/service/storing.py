"""Takes to the disk what the core may act on only once it is stored."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

from notwho.node.wire.one_way import OneWayListener

from ..core.alarm_book import AlarmBook
from ..core.host import Core
from ..core.link import memory_name
from ..core.output import Held
from ..core.site import LiveSite
from ..events import Alarm, Span, Summary
from ..storage import alarms, periods, rows
from ..storage.database import Database
from ..storage.writer import StorageError, Writer

OVERDUE_SECONDS = 3.0  # an alarm waits this long for a slow disk, and is then told all the same
_MOST_REPORTS = 20_000  # that wait for one database. A node repeats any that are dropped

Report = tuple[Summary | Span, Callable[[], None]]


class Storing:
    def __init__(
        self, core: Core, writer: Writer, dispatch: Callable[[], None], *, publish: bool
    ) -> None:
        """`dispatch` acts on whatever the core has put out since."""
        self._core, self._writer, self._dispatch, self._publish = core, writer, dispatch, publish
        self._jobs: set[asyncio.Task[Any]] = set()
        self._reports: defaultdict[Database, list[Report]] = defaultdict(list)

    def take(self) -> None:
        output = self._core.output
        while output.unstored:
            alarm = output.unstored.pop(0)
            if site := self._core.sites.get(alarm.site):
                self._spawn(self._store_alarm(alarm, site.alarms))
        while output.verdicts_sent:
            self._spawn(self._note_verdict_sent(output.verdicts_sent.pop()))
        for report in output.reports:
            database = self._writer.database_of[report[0].site]
            if database not in self._reports:
                self._spawn(self._store_reports(database))
            if len(self._reports[database]) < _MOST_REPORTS:
                self._reports[database].append(report)
        output.reports.clear()
        if output.held:
            held, output.held = output.held, []
            self._spawn(self._release(held))

    async def finish(self) -> None:
        while self._jobs:
            await asyncio.wait(self._jobs)

    def _spawn(self, job: Coroutine[Any, Any, object]) -> None:
        task = asyncio.create_task(job)
        self._jobs.add(task)
        task.add_done_callback(self._jobs.discard)

    async def _store_alarm(self, alarm: Alarm, book: AlarmBook) -> None:
        def tell_unstored() -> None:
            book.overdue(alarm)
            self._dispatch()

        timer = asyncio.get_running_loop().call_later(OVERDUE_SECONDS, tell_unstored)
        work = partial(alarms.add_alarm, alarm=alarm, publish=self._publish)
        try:
            is_new = await self._writer.read(self._writer.database_of[alarm.site], work)
        except StorageError:
            book.refused(alarm)
        else:
            book.stored(alarm, is_new)
        timer.cancel()
        self._dispatch()

    async def _note_verdict_sent(self, alarm: Alarm) -> None:
        with suppress(StorageError):
            work = partial(alarms.mark_verdict_sent, alarm=alarm)
            await self._writer.read(self._writer.database_of[alarm.site], work)

    async def _store_reports(self, database: Database) -> None:
        """All that wait share one sync, since a fleet's periods end together."""
        while batch := self._reports[database]:
            self._reports[database] = []
            work = partial(periods.add_reports, reports=[report for report, _ in batch])
            try:
                fresh = await self._writer.read(database, work)
            except StorageError:  # not acknowledged, so the nodes keep them
                continue
            for (report, _), is_new in zip(batch, fresh, strict=True):
                if is_new and isinstance(report, Summary):
                    self._core.output.events.append(report)
            self._dispatch()  # first, as a node that has its receipt may go on at once
            for _, acknowledge in batch:
                acknowledge()
            self._dispatch()
        del self._reports[database]

    async def _release(self, held: list[Held]) -> None:
        async def save(site: LiveSite, name: str, memory: bytes) -> None:
            site.replay[name] = memory
            with suppress(StorageError):  # detection goes on
                work = partial(rows.save_replay_state, link=name, state=memory)
                await self._writer.read(self._writer.database_of[site.id], work)

        routes = {route for item in held if (route := self._core.routes.get(item.link_id))}
        await asyncio.gather(
            *(
                save(site, memory_name(link.node), link.end.memory())
                for site, link in routes
                if isinstance(link.end, OneWayListener)
            )
        )
        self._core.release(held)
        self._dispatch()
