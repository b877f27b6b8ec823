"""Keeps the broker's retained messages equal to the sites' state, and delivers alarms.

State is not queued: after an absence only the present is sent. Alarms are queued in memory, so
that a full disk holds none up, and in the database, which takes over after a restart.
"""

import asyncio
import hashlib
from collections.abc import Collection
from contextlib import suppress
from functools import partial

import aiomqtt

from ..api import Api
from ..events import Alarm
from ..settings import Broker, show_address
from ..storage import alarms, rows
from ..storage.database import Database
from ..storage.writer import StorageError, Writer
from ..throttle import Throttle, log
from .discovery import BIRTH_TOPIC, alarm_message, retained_messages

_RETRY_SECONDS = (0.25, 5.0)  # the first pause, doubled up to the last
_KEEPALIVE_SECONDS = 30
_REPLY_SECONDS = 10
# After a restart of the broker or the machine, subscribers need time to come back.
SETTLE_SECONDS = 12.0
_BATCH = 100
_MOST_IN_MEMORY = 10_000  # alarms


def _end_if_cancelled() -> None:
    """A failure hides a request to stop, and in Python 3.11 so does a reply that comes with it."""
    if (task := asyncio.current_task()) and task.cancelling():
        raise asyncio.CancelledError


class Publisher:
    def __init__(self, broker: Broker, owners: Collection[str], api: Api, writer: Writer) -> None:
        """`owners` are the ids of the sites and fleets that the host was given."""
        self.connected = False
        self.problem: str | None = None
        self._broker = broker
        self._api = api
        self._writer = writer
        # A site has one host, so its sites name a host, and two hosts never share a client id.
        self._name = hashlib.sha256(" ".join(sorted(owners)).encode()).hexdigest()[:12]
        self._status_topic = f"{broker.prefix}/hosts/{self._name}"
        # For each site and topic that the broker may hold, a hash of what it is known to hold.
        self._published: dict[str, dict[str, int | None]] = {site: {} for site in api.sites}
        self._is_first = True  # nothing was ever published, so nobody can be on the way back
        for database in writer.databases:
            for site, topics in rows.retained_topics(database).items():
                self._published[site] = dict.fromkeys(topics)
                self._is_first = False
            self._is_first &= not alarms.unpublished_alarms(database, 0, 1)
        self._unrecorded: set[str] = set()  # sites whose topics the database has refused
        self._changed: set[str] = set()
        self._waiting: dict[tuple[str, str], Alarm] = {}
        self._backlog = dict.fromkeys(writer.databases, 0)  # each with the row to go on from
        self._state_waits = asyncio.Event()
        self._alarm_waits = asyncio.Event()
        self._throttle = Throttle()

    def site_changed(self, site: str) -> None:
        self._changed.add(site)
        self._state_waits.set()

    def add_alarm(self, alarm: Alarm) -> None:
        if len(self._waiting) < _MOST_IN_MEMORY:
            self._waiting[alarm.site, alarm.id] = alarm
        else:
            self._backlog[self._writer.database_of[alarm.site]] = 0
        self._alarm_waits.set()
        self.site_changed(alarm.site)

    async def run(self) -> None:
        broker, pause = self._broker, _RETRY_SECONDS[0]
        place = f"MQTT broker {show_address((broker.host, broker.port))}"
        while True:
            try:
                async with aiomqtt.Client(
                    broker.host,
                    broker.port,
                    username=broker.username,
                    password=broker.password,
                    tls_context=broker.tls,
                    identifier=f"notwho{self._name}",
                    will=aiomqtt.Will(self._status_topic, "offline", qos=1, retain=True),
                    keepalive=_KEEPALIVE_SECONDS,
                    timeout=_REPLY_SECONDS,
                ) as client:
                    log.info("Connected to the %s.", place)
                    settle = 0.0 if self._is_first and not self.problem else SETTLE_SECONDS
                    self.connected, self.problem, pause = True, None, _RETRY_SECONDS[0]
                    await self._serve(client, settle)
            except* aiomqtt.MqttError as errors:
                self.connected = False
                self.problem = (
                    f"{place}: {errors.exceptions[0]}. Alarms are kept for it. "
                    "Check its address, user, password and certificate."
                )
                self._throttle.warn("away", self.problem)
            _end_if_cancelled()
            await asyncio.sleep(pause)
            pause = min(2 * pause, _RETRY_SECONDS[1])

    async def _serve(self, client: aiomqtt.Client, settle: float) -> None:
        try:
            await client.subscribe(BIRTH_TOPIC, qos=1)
            self._forget()
            await self._send_state(client)
            # Only now, so that the last host's retained state is never shown as live.
            await client.publish(self._status_topic, "online", qos=1, retain=True)
            _end_if_cancelled()
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._keep_state(client))
                tasks.create_task(self._keep_alarms(client, settle))
                async for message in client.messages:
                    if message.payload == b"online" and not message.retain:
                        self._forget()
        except asyncio.CancelledError:
            # The broker sends the will only when a client vanishes.
            with suppress(aiomqtt.MqttError):
                await self._send_state(client)
                await client.publish(self._status_topic, "offline", qos=1, retain=True, timeout=2)
            raise

    def _forget(self) -> None:
        """Send everything again: the broker or Home Assistant may have lost it."""
        for site, messages in self._published.items():
            messages.update(dict.fromkeys(messages))
            self.site_changed(site)

    async def _send_state(self, client: aiomqtt.Client) -> None:
        for site in list(self._changed):
            self._changed.discard(site)
            held, wanted = self._published.setdefault(site, {}), {}
            if site in self._api.sites:
                described = self._api.describe(site)
                wanted = retained_messages(self._broker.prefix, self._status_topic, described, held)
            differs = held.keys() != wanted.keys() or site in self._unrecorded
            for topic in held.keys() - wanted.keys():
                await client.publish(topic, "", qos=1, retain=True)
                del held[topic]
            if differs:  # first, so that the next host can clear whatever this one publishes
                await self._record(site, list(wanted))
            for topic, payload in wanted.items():
                if held.get(topic) != hash(payload):
                    held[topic] = hash(payload)
                    await client.publish(topic, payload, qos=1, retain=True)

    async def _record(self, site: str, topics: list[str]) -> None:
        self._unrecorded.add(site)
        with suppress(StorageError):
            work = partial(rows.save_retained_topics, site=site, topics=topics)
            await self._writer.read(self._writer.database_of[site], work)
            self._unrecorded.discard(site)

    async def _keep_state(self, client: aiomqtt.Client) -> None:
        while True:
            _end_if_cancelled()
            await self._state_waits.wait()
            self._state_waits.clear()
            await self._send_state(client)

    async def _keep_alarms(self, client: aiomqtt.Client, settle: float) -> None:
        await asyncio.sleep(settle)
        while True:
            self._alarm_waits.clear()
            for database in list(self._backlog):
                with suppress(StorageError):
                    await self._send_backlog(client, database)
            while self._waiting:
                await self._send_alarm(client, next(iter(self._waiting.values())))
            _end_if_cancelled()
            with suppress(TimeoutError):
                async with asyncio.timeout(_RETRY_SECONDS[1] if self._backlog else None):
                    await self._alarm_waits.wait()

    async def _send_backlog(self, client: aiomqtt.Client, database: Database) -> None:
        while found := await self._writer.read(
            database,
            partial(alarms.unpublished_alarms, after=self._backlog[database], limit=_BATCH),
        ):
            for row, alarm in found:
                await self._send_alarm(client, alarm)
                self._backlog[database] = row
        del self._backlog[database]

    async def _send_alarm(self, client: aiomqtt.Client, alarm: Alarm) -> None:
        site = self._api.sites.get(alarm.site)
        message = alarm_message(self._broker.prefix, alarm, site.name if site else alarm.site)
        await client.publish(*message, qos=1)
        self._waiting.pop((alarm.site, alarm.id), alarm).published = True
        self._writer.add(rows.Published(alarm.site, alarm.id), soon=True)
