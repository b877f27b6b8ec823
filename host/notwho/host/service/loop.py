"""The rim around the core: ports, clocks, storage, MQTT and the dashboard, on one event loop."""

import asyncio
import socket
import time
from collections.abc import AsyncIterator, Callable, Collection, Coroutine, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from notwho.common.errors import NotwhoError
from notwho.model.site import host_folder
from notwho.node.wire.one_way import OneWayListener

from ..core.contents import Contents
from ..core.host import Core
from ..core.link import memory_name
from ..core.output import Held, Port
from ..core.site import LiveSite
from ..events import UNKNOWN, Alarm, Detection, Event, Json, Span, StateChange, Summary, Total
from ..settings import Address, Settings
from ..storage.writer import StorageError, Writer
from ..throttle import DropReport
from .opening import allow_files, open_site
from .ports import SerialPort, UdpPort, bind
from .watcher import Watcher

if TYPE_CHECKING:
    from ..mqtt.publisher import Publisher

_SWEEP_SECONDS = 0.1  # between two looks at one site
_SITES_A_SWEEP = 50


class Host:
    """Use as `async with Host(...).running()`, on a selector event loop."""

    def __init__(
        self,
        folders: Sequence[Path],
        settings: Settings,
        on_event: Callable[[Event], object] = lambda event: None,
    ) -> None:
        self._folders = [host_folder(folder) for folder in folders]
        self._settings = settings
        self._on_event = on_event
        self._core = Core(time.monotonic(), time.time())
        self._watcher = Watcher(self._configure)
        self._jobs: set[asyncio.Task[Any]] = set()
        self._steps: dict[tuple[str, int], asyncio.Future[Detection]] = {}
        self._judging = asyncio.Lock()
        self.sites = self._core.sites
        self.counts = self._core.counts
        self.udp_ports: list[UdpPort] = []
        self.serial_ports: list[SerialPort] = []
        self.http_address: Address | None = None
        self.publisher: Publisher | None = None

    @asynccontextmanager
    async def running(self) -> AsyncIterator["Host"]:
        """Everything that can be refused is tried before anything starts."""
        async with AsyncExitStack() as stack:
            self._open_sites(stack.enter_context(ExitStack()))
            stack.push_async_callback(self.writer.close)
            ports = stack.enter_context(ExitStack())
            self._open_ports(ports)
            if self._settings.http:
                await self._open_http(self._settings.http, stack)
            async with asyncio.TaskGroup() as self._tasks:
                loops = [self._keep_time(), self._watcher.run()]
                loops += [self.writer.keep_flushing(), self.writer.keep_pruning()]
                loops += [self.publisher.run()] if self.publisher else []
                tasks = [self._tasks.create_task(loop) for loop in loops]
                for udp in self.udp_ports:
                    udp.start()
                for line in self.serial_ports:
                    line.start()
                try:
                    yield self
                finally:
                    ports.close()
                    while self._jobs:
                        await asyncio.wait(self._jobs)
                    self._advance()
                    for site in self.sites.values():
                        site.state.lose()
                    self._dispatch()
                    for task in tasks:
                        task.cancel()

    def _open_sites(self, cleanup: ExitStack) -> None:
        allow_files(len(self._folders))
        databases = {}
        for folder in self._folders:
            site, databases[site.id] = open_site(folder, self._core, self._settings, cleanup)
            self._watcher.watch(site, folder)
        self.writer = Writer(databases, self._settings)
        for site_id, database in databases.items():
            # A host that was killed never said that it had stopped watching.
            if (last := database.last_time) and database.last_state != UNKNOWN:
                self.writer.add(StateChange(site_id, min(last, time.time()), UNKNOWN))
        if self._settings.mqtt:
            from ..mqtt.publisher import Publisher

            self.publisher = Publisher(self._settings.mqtt, self.sites, self.describe, self.writer)

    def _open_ports(self, cleanup: ExitStack) -> None:
        settings = self._settings
        for address in settings.udp:
            self.udp_ports.append(UdpPort(address, self._receive))
            cleanup.callback(self.udp_ports[-1].close)
        for name in settings.serial:
            self.serial_ports.append(
                SerialPort(
                    name, settings.baud, self._receive, may_be_absent=settings.wait_for_ports
                )
            )
            cleanup.callback(self.serial_ports[-1].close)

    async def _open_http(self, address: Address, stack: AsyncExitStack) -> None:
        from aiohttp import web  # 10 MB, which a host with no dashboard is spared

        from ..web.app import make_app

        listener = stack.enter_context(bind(address, socket.SOCK_STREAM, "--http"))
        app = make_app(self, self._settings.token)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        await web.SockSite(runner, listener).start()
        self.http_address = listener.getsockname()[:2]

    def _advance(self) -> None:
        self._core.set_time(time.monotonic(), time.time())

    def _receive(self, port: Port, frames: list[tuple[bytes, Any]]) -> None:
        self._advance()
        self._core.receive(port, frames)
        self._dispatch()

    def _configure(self, site: LiveSite, contents: Contents) -> None:
        self._advance()
        self._core.configure(site, contents)
        self._changed(site.id)
        self._dispatch()

    async def _keep_time(self) -> None:
        sites = list(self.sites.values())
        groups = [sites[at : at + _SITES_A_SWEEP] for at in range(0, len(sites), _SITES_A_SWEEP)]
        drops = DropReport(self.counts)
        while groups:
            for group in groups:
                await asyncio.sleep(max(_SWEEP_SECONDS / len(groups), 0.05))
                self._advance()
                self._core.sweep(group)
                self._dispatch()
            drops.check()

    def _changed(self, site: str) -> None:
        if self.publisher:
            self.publisher.site_changed(site)

    def _spawn(self, job: Coroutine[Any, Any, object]) -> None:
        task = asyncio.create_task(job)
        self._jobs.add(task)
        task.add_done_callback(self._jobs.discard)

    def _dispatch(self) -> None:
        output = self._core.output
        replies, events, output.replies, output.events = output.replies, output.events, [], []
        for port, address, frame in replies:
            port.send(frame, address)
        for event in events:
            if isinstance(event, Alarm):
                if self.publisher:
                    self.publisher.add_alarm(event)
            elif isinstance(event, Span | Summary | Total):
                continue
            else:
                self.writer.add(event)
                if not isinstance(event, Detection):
                    self._changed(event.site)
                elif self._steps and (step := self._steps.get((event.site, event.window))):
                    with suppress(asyncio.InvalidStateError):
                        step.set_result(event)
            self._on_event(event)
        while output.unstored:
            self._spawn(self._store_alarm(output.unstored.pop(0)))
        output.reports.clear()
        while output.verdicts_sent:
            self._spawn(self._note_verdict_sent(output.verdicts_sent.pop()))
        if output.held:
            held, output.held = output.held, []
            self._spawn(self._release(held))

    async def _store_alarm(self, alarm: Alarm) -> None:
        site = self.sites[alarm.site]
        publish = self.publisher is not None and not site.alarms.was_told(alarm)
        try:
            is_new = await self.writer.call(
                site.id, lambda db: db.add_alarm(alarm, publish=publish)
            )
        except StorageError:
            site.alarms.refused(alarm)
        else:
            site.alarms.stored(alarm, is_new)
        self._dispatch()

    async def _note_verdict_sent(self, alarm: Alarm) -> None:
        with suppress(StorageError):
            await self.writer.call(alarm.site, lambda db: db.mark_verdict_sent(alarm.id))

    async def _release(self, held: list[Held]) -> None:
        async def save(site: LiveSite, name: str, memory: bytes) -> None:
            site.replay[name] = memory
            with suppress(StorageError):  # detection goes on
                await self.writer.call(site.id, lambda db: db.save_replay_state(name, memory))

        routes = {route for item in held if (route := self._core.routes.get(item.link_id))}
        await asyncio.gather(
            *(
                save(site, memory_name(link.node), link.end.memory())
                for site, link in routes
                if isinstance(link.end, OneWayListener)
            )
        )
        self._advance()
        self._core.release(held)
        self._dispatch()

    def describe(self, site: str) -> Json:
        return self.sites[site].describe()

    def problems(self) -> list[str]:
        problems = [*self.writer.problems.values(), *self._watcher.problems.values()]
        sources = [*self.serial_ports, self.publisher]
        return problems + [source.problem for source in sources if source and source.problem]

    async def give_feedback(self, site_id: str, alarm_id: str, verdict: bool) -> Alarm | None:
        """Store a verdict and send it to the node. The first verdict stands, since the node
        has learned from it. None if there is no such alarm."""
        site = self.sites[site_id]
        async with self._judging:
            alarm = site.alarms.find(alarm_id)
            alarm = alarm or await self.writer.call(site_id, lambda db: db.find_alarm(alarm_id))
            if alarm and alarm.verdict is None:
                await self._judge(site, [alarm], verdict)
        return alarm

    async def give_feedback_through(self, site_id: str, alarm_id: str, verdict: bool) -> int | None:
        """The same for a node's open alarms up to this one, and not for those that came after
        the operator looked. Gives their number, or None if it is not a recent alarm."""
        site = self.sites[site_id]
        async with self._judging:
            if (last := site.alarms.find(alarm_id)) is None:
                return None
            alarms = site.alarms.open_through(last)
            await self._judge(site, alarms, verdict)
        return len(alarms)

    async def _judge(self, site: LiveSite, alarms: list[Alarm], verdict: bool) -> None:
        await self.writer.call(site.id, lambda db: db.set_verdicts(alarms, verdict, time.time()))
        for alarm in alarms:
            site.judge(alarm, verdict)
        self._changed(site.id)
        self._dispatch()

    async def step(
        self, site_id: str, window: int, timeout: float, silent: Collection[str] = ()
    ) -> Detection:
        """Ask nodes in stepped replay for one window, and wait for all that are not `silent`."""
        site = self.sites[site_id]
        # It outlives a time-out, so that an answer between two tries is not lost.
        step = self._steps.setdefault((site_id, window), asyncio.Future())
        if not step.done():
            self._advance()
            site.announce(window, silent)
            self._dispatch()
        try:
            await asyncio.wait_for(asyncio.shield(step), timeout)
        except TimeoutError:
            names = ", ".join(site.unanswered(window))
            raise NotwhoError(
                f"Window {window}: no answer from {names} in {timeout:g} s. "
                "Check that it runs this site's model and can reach the host."
            ) from None
        return self._steps.pop((site_id, window)).result()
