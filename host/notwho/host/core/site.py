"""One site while it is served: its links, its models' tracks and its state. No I/O."""

import math
from collections.abc import Collection

from notwho.model.events import EVENT
from notwho.model.senders.watching import WatchingSender
from notwho.node.wire import payloads
from notwho.node.wire.format import BEACON, BEACON_INTERVAL_MS, ORDER

from ..events import UNKNOWN, Alarm, Detection, Json
from ..folder import Contents
from ..settings import Settings
from .alarm_book import AlarmBook, number_of
from .assembly import Window
from .fusion import Values
from .link import Link, memory_name
from .output import Output
from .recent import RecentCodes
from .roster import Roster
from .state import State
from .track import Track

_EAGER_BEACON_SECONDS = 1.0
_EAGER_BEACONS = 5
_ORDER_SECONDS = 60.0
_STEP_AGAIN_SECONDS = 0.25


class LiveSite:
    def __init__(
        self,
        contents: Contents,
        settings: Settings,
        output: Output,
        alarms: AlarmBook,
        replay: dict[str, bytes],
    ) -> None:
        self.id = contents.site.id
        self.settings = settings
        self.alarms = alarms
        self.replay = replay
        self.links: dict[str, Link] = {}
        self.tracks: dict[bytes, Track] = {}
        self.roster = Roster(self.id, output)
        self.state = State(self.id, settings.smooth, output)
        self.recent = RecentCodes()
        self.detection_count = 0
        self._output = output
        # Window numbers follow the wall clock as it stood at the start, and ignore its jumps.
        self._epoch = output.wall - output.now
        self._step: int | None = None
        self._silent: Collection[str] = ()
        self.configure(contents)

    def configure(self, contents: Contents) -> None:
        """Follow the folder. Links with the same key, and tracks of the same model, carry on."""
        self._contents = contents
        self.name = contents.site.name
        tracks, self.tracks = self.tracks, {}
        for fuser in contents.fusers:
            track = tracks.get(fuser.identity) or Track(fuser, self.settings)
            self.tracks[fuser.identity] = track
            if not contents.fault:
                track.fuser = fuser
        self.current = self._leader = self.tracks[contents.fusers[0].identity]
        links, self.links = self.links, {}
        for node in contents.site.nodes:
            if node.key and not node.revoked:
                link = links.get(node.name)
                if link is None or link.node != node:
                    link = Link(self, node, self.replay.get(memory_name(node), b""), self._output)
                link.orders_due = 0.0
                self.links[node.name] = link
        self.roster.configure(contents.site.nodes, self.links)
        for link in self.links.values():
            self._place(link)
        self._review()

    def follow_model(self, link: Link, identity: bytes) -> None:
        """A node has named another model than before."""
        link.identity, track = identity, link.track
        self._place(link)
        if link.track is not track:
            link.beacon_due = 0.0
        self._review()

    def _place(self, link: Link) -> None:
        track = self.tracks.get(link.identity)
        link.track = track or self.current
        link.place = track.fuser.places.get(link.name) if track else None

    def _review(self) -> None:
        """Work out whom each track waits for, and which speaks for the site."""
        heard: dict[Track, int] = {}
        for identity, track in self.tracks.items():
            links = {
                place: link
                for name, place in track.fuser.places.items()
                if (link := self.links.get(name)) and link.identity in (b"", identity)
            }
            heard[track] = sum(link.online and link.place is not None for link in links.values())
            track.assembler.awaited = sum(
                1 << place for place, link in links.items() if link.name not in self._silent
            )
        self._leader = max(heard, key=heard.__getitem__)
        self.roster.update()

    def welcome(self, link: Link) -> None:
        link.online = True
        self._review()

    def restart(self, link: Link) -> None:
        link.restart()
        link.eager_beacons = _EAGER_BEACONS
        if link.place is not None:
            link.track.forget_sender(link.place)
        if link.one_way:  # with no beacon, it numbers its windows from zero again
            link.track.assembler.forget()

    def attend(self, link: Link) -> None:
        """Send a node whatever is due to it."""
        now, was_idle = self._output.now, link.is_idle
        if now >= link.orders_due:
            link.orders_due = now + _ORDER_SECONDS
            for order in self._contents.site.orders:
                if order.via == link.name:
                    link.send(ORDER, bytes.fromhex(order.sealed))
        if now >= link.beacon_due and link.is_idle:  # a beacon must not age in a queue
            self._send_beacon(link, now)
        if was_idle:  # or a slow link would use up their tries
            self.alarms.send_verdicts(link)

    def _send_beacon(self, link: Link, now: float) -> None:
        if not self.settings.stepped:
            link.send(BEACON, link.track.beacon(self._epoch + now))
            pause = _EAGER_BEACON_SECONDS if link.eager_beacons else BEACON_INTERVAL_MS / 1000
            link.beacon_due, link.eager_beacons = now + pause, max(0, link.eager_beacons - 1)
        elif self._step is not None:
            # Also to those that have answered, whose neighbours or members may still need it.
            link.send(BEACON, payloads.step(self._step))
            link.beacon_due = now + _STEP_AGAIN_SECONDS

    def announce(self, window: int, silent: Collection[str]) -> None:
        self._step = window
        if silent != self._silent:
            self._silent = silent
            self._review()
        for link in self.links.values():
            link.beacon_due = 0.0
            if not link.track.is_padded:
                self.attend(link)

    def unanswered(self, window: int) -> list[str]:
        return [
            name
            for name, link in self.links.items()
            if name not in self._silent
            and (link.place is None or not link.track.assembler.has_answered(window, link.place))
        ]

    def sweep(self) -> None:
        """Act on the passing of time."""
        now = self._output.now
        for link in self.links.values():
            if link.online and now - link.heard > link.track.node_silence:
                link.online = False
                self._review()
            elif link.online and not link.track.is_padded:
                self.attend(link)
        self.roster.update()
        self.alarms.store_again()
        self.recent.expire(now)
        for track in self.tracks.values():
            track.assembler.expire(now)
        if self.state.updated == -math.inf:
            return
        if now - self.state.updated > self._leader.code_silence or not any(
            link.online for link in self.links.values()
        ):
            self.state.lose()
            self._leader.assembler.forget()
        elif self._leader.is_sparse:
            self.state.set(self._event_state(self._leader, UNKNOWN))

    def conclude(self, track: Track, window: Window, row: Values, label: str) -> None:
        """Publish a finished window. A centralised track finds its own label."""
        output, fuser = self._output, track.fuser
        if track.centre:
            label, alarms = track.step_centre(track.centre, row)
            for alarm in alarms:
                self.alarms.add(alarm, track.period)
        if track is self._leader and not window.overtaken:
            if isinstance(
                fuser.sender, WatchingSender
            ):  # never smoothed, which could hide a short event
                self.state.set(self._event_state(track, label))
            else:
                self.state.vote(label)
        missing: tuple[str, ...] = ()
        if None in window.parts:
            missing = tuple(
                name
                for name, place in fuser.places.items()
                if window.parts[place] is None and not self._standing(track, name)
            )
        if window.number == self._step:
            self._step = None
        self.detection_count += 1
        if fuser.can_enrol:
            self.recent.add(output.now, fuser.name, row)
        state = self.state.value
        output.events.append(
            Detection(self.id, output.wall, window.number, label, state, missing, fuser.name, row)
        )

    def _standing(self, track: Track, name: str) -> Values | None:
        link = self.links.get(name)
        if not (track.is_sparse and link and link.online and link.track is track):
            return None
        return track.standing(track.fuser.places[name], self._output.now)

    def _event_state(self, track: Track, label: str) -> str:
        """An event anywhere is an event, but it takes every node to say that there is none."""
        event = track.fuser.model.classes[EVENT]
        if not track.is_sparse:
            watching = all(link.online and not link.faulty for link in self.links.values())
            return label if watching or label == event else UNKNOWN
        labels = set()
        for link in self.links.values():
            own = link.track
            if link.place is None or not (values := self._standing(own, link.name)):
                labels.add(UNKNOWN)
                continue
            parts: list[Values | None] = [None] * len(own.fuser.places)
            parts[link.place] = values
            labels.update(own.fuser.label([own.row(parts)]))
        if event in labels:
            return event
        return labels.pop() if len(labels) == 1 else UNKNOWN

    def judge(self, alarm: Alarm, verdict: bool) -> None:
        alarm.verdict = verdict
        for track in self.tracks.values():
            if track.centre:
                track.centre.feedback(number_of(alarm), verdict)
        link = self.links.get(alarm.node)
        if link is None or link.one_way or link.track.centre:
            self._output.verdicts_sent.append(alarm)
            return
        self.alarms.owe_verdict(alarm)
        if link.online and link.is_idle:
            self.alarms.send_verdicts(link)

    def describe(self) -> Json:
        model = self.current.fuser.model
        classes = (name for track in self.tracks.values() for name in track.fuser.model.classes)
        return {
            "id": self.id,
            "name": self.name,
            "state": self.state.value,
            "since": self.state.since,
            "public": model.public or "state",
            "classes": list(dict.fromkeys(classes)),
            "model": self.current.fuser.name,
            "nodes": self.roster.describe(),
            "raises_alarms": self.current.fuser.sender.raises_alarms,
            **self.alarms.describe(),
            "audit": self._contents.audit,
            "audit_note": self._audit_note(),
        }

    def _audit_note(self) -> str:
        behind = [name for name, link in self.links.items() if link.track is not self.current]
        if behind and self._contents.audit:
            return f"This audit does not cover the earlier model of {', '.join(behind)}."
        return self._contents.audit_note
