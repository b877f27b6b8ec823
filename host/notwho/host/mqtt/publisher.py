"""Keeps the broker's retained messages equal to the sites' state, and delivers alarms.

State is not queued: after an absence only the present is sent. Alarms are queued, in the
database, and each leaves the queue once the broker has confirmed it.
"""

import asyncio
import hashlib
from collections.abc import Callable, Collection
from contextlib import suppress

import aiomqtt

from ..events import Alarm, Json
from ..settings import show_address
from ..storage.writer import StorageError, Writer
from ..throttle import Throttle, log
from .broker import Broker
from .discovery import BIRTH_TOPIC, alarm_message, retained_messages

_RETRY_SECONDS = (0.25, 5.0)  # the first pause, doubled up to the last
_KEEPALIVE_SECONDS = 30
_REPLY_SECONDS = 10
# Subscribers of a restarted broker need time to come back, or an alarm would go to nobody.
SETTLE_SECONDS = 12.0
_BATCH = 100
_MOST_UNSTORED = 1000


def _end_if_cancelled() -> None:
    """A failure hides a request to stop, and in Python 3.11 so does a reply that comes with it."""
    if (task := asyncio.current_task()) and task.cancelling():
        raise asyncio.CancelledError


class Publisher:
    def __init__(
        self,
        broker: Broker,
        sites: Collection[str],
        describe: Callable[[str], Json],
        writer: Writer,
    ) -> None:
        self.connected = False
        self.problem: str | None = None
        self._broker = broker
        self._sites = sites
        self._describe = describe
        self._writer = writer
        # A site has one host, so its sites name a host, and two hosts never share a client id.
        self._name = hashlib.sha256(" ".join(sorted(sites)).encode()).hexdigest()[:12]
        self._status_topic = f"{broker.prefix}/hosts/{self._name}"
        self._published: dict[str, dict[str, str | None]] = {site: {} for site in sites}
        self._changed: set[str] = set()
        self._with_alarms = set(sites)
        self._unstored: list[Alarm] = []
        self._state_waits = asyncio.Event()
        self._alarm_waits = asyncio.Event()
        self._throttle = Throttle()

    def site_changed(self, site: str) -> None:
        self._changed.add(site)
        self._state_waits.set()

    def add_alarm(self, alarm: Alarm) -> None:
        if alarm.stored:
            self._with_alarms.add(alarm.site)
        elif len(self._unstored) < _MOST_UNSTORED:
            self._unstored.append(alarm)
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
                    settle = SETTLE_SECONDS if self.problem else 0.0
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
            self._published[site] = dict.fromkeys(messages)
            self.site_changed(site)

    async def _send_state(self, client: aiomqtt.Client) -> None:
        for site in list(self._changed):
            self._changed.discard(site)
            held = self._published[site]
            wanted = retained_messages(
                self._broker.prefix, self._status_topic, self._describe(site)
            )
            for topic in held.keys() - wanted.keys():
                await client.publish(topic, "", qos=1, retain=True)
                self._published[site].pop(topic, None)
            for topic, payload in wanted.items():
                if held.get(topic) != payload:
                    held[topic] = payload
                    await client.publish(topic, payload, qos=1, retain=True)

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
            while self._unstored:
                await client.publish(*alarm_message(self._broker.prefix, self._unstored[0]), qos=1)
                del self._unstored[0]
            for site in list(self._with_alarms):
                self._with_alarms.discard(site)
                try:
                    with suppress(StorageError):
                        await self._send_stored(client, site)
                except BaseException:
                    self._with_alarms.add(site)
                    raise
            _end_if_cancelled()
            await self._alarm_waits.wait()

    async def _send_stored(self, client: aiomqtt.Client, site: str) -> None:
        while alarms := await self._writer.call(site, lambda db: db.unpublished_alarms(_BATCH)):
            for alarm in alarms:
                await self._send_alarm(client, alarm)

    async def _send_alarm(self, client: aiomqtt.Client, alarm: Alarm) -> None:
        await client.publish(*alarm_message(self._broker.prefix, alarm), qos=1)
        await self._writer.call(alarm.site, lambda database: database.mark_published(alarm.id))
