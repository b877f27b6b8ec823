"""A running node: it feeds samples, windows and frames to its role. Time and links are given to it.

Live, windows are cut by the schedule. In a paced replay too, and a window's number picks its
samples. In a stepped replay a window is cut when the parent asks for it; no live node obeys that.
"""

from binascii import unhexlify

from .kernels.buffers import copy, get, put, same
from .links.switchboard import Switchboard
from .platform.ticks import HALF, MASK, after, since
from .roles.base import PARENT
from .schedule import Schedule
from .source import FAULT, GAP, SAMPLE
from .upkeep import Upkeep
from .wire import layout
from .wire.format import BEACON, BEACON_INTERVAL_MS, DUMMY, HEALTH, LAST_TYPE, NO_CODE, ORDER
from .wire.keys import Salts
from .wire.layout import MODEL_SIZE, STAMP_MODEL, STAMP_SIZE, WINDOW_MASK, WINDOW_SIZE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .kernels.plain.buffers import Buffer
    from .links.base import Link
    from .links.switchboard import Peer
    from .platform.storage import Storage
    from .replay import Replay
    from .roles.base import Role
    from .source import Source

_TEND_MS = 50
_WAIT_A_LEVEL_MS = 500  # how long a head waits for each level of members below it
_SAMPLES_A_TURN = 4097  # a replayed window; a live sensor never has as many waiting
_STARVED_MS = 2000  # a sample that is this overdue means a faulty sensor
_STEPPED_BEAT_MS = 5  # padding's rate would only slow a stepped replay down


class Node:
    """Call `step` every few milliseconds."""

    def __init__(
        self,
        config: "dict[str, Any]",
        links: "dict[str, Link]",
        source: "Source | None",
        storage: "Storage",
        random: "Callable[[int], bytes]",
        now: int,
        replay: "Replay | None" = None,
        folder: str = "",
    ) -> None:
        roles = _role_module(config)  # before any buffer is made: compiling needs the room
        self.config = config
        self.folder = folder
        self.now = now
        self.random = random
        self.boot = storage.count_boot()
        self.model = unhexlify(config["model"])
        self.replay = replay
        self.stepped = replay is not None and not replay.speed
        self.members = len(config["members"])
        self.neighbours = [1 + self.members + at for at in range(len(config["neighbours"]))]
        self.turn = 0  # the members' number for the latest window
        self.faulty = False
        self.faults = 0
        self._source = replay or source
        self._sampled = False
        self._sampled_at = now
        self._jitter_ms = int(2000 / config["rate_hz"])
        self._tend_due = self._beacon_due = now
        self._step = -1
        self._out = self._stamped(0)
        self._answer = self._stamped(0)
        self._answer_kind = self._answer_length = 0
        self._beacon = bytearray(layout.BEACON_SIZE)
        self._reason = bytearray(1)

        entries = [config["parent"]] + config["members"] + config["neighbours"]
        salts = Salts(self.boot, random)
        self.switchboard = Switchboard(entries, links, salts, self._deliver, self._greet)
        self._peers = self.switchboard.peers
        self._plan_time(replay.speed if replay and replay.speed else 1)
        self.upkeep = Upkeep(self, storage)
        del entries, config["parent"], config["members"], config["neighbours"]  # frees their RAM
        self.role: Role = roles.make(self)
        self._sound = self.role.self_test()
        self.upkeep.health.flag(layout.FAILED_SELF_TEST, not self._sound)
        self.upkeep.restore()

    def _plan_time(self, speed: float) -> None:
        config = self.config
        period = 1000 * config["hop"] / config["rate_hz"] / speed
        self.period_ms = int(period)
        self.schedule = Schedule(period, config["parent"]["trusted"])
        self._beacon_ms = min(max(self.period_ms, 250), BEACON_INTERVAL_MS)
        level_ms = _WAIT_A_LEVEL_MS
        if config["padding"]:
            beat_ms = max(1, int(config["padding"]["interval_ms"] / speed))
            if self.stepped:
                beat_ms = min(beat_ms, _STEPPED_BEAT_MS)
            self.switchboard.pad(config["padding"]["size"], beat_ms)
            self._beacon_ms = max(self._beacon_ms, min(4 * beat_ms, BEACON_INTERVAL_MS))
            level_ms += 4 * beat_ms
        level_ms = min(level_ms, max(1, int(0.6 * period / max(1, config["levels"]))))
        self.wait_ms = config["height"] * level_ms  # 0: for ever
        if self.replay and self.stepped:
            self.wait_ms = config["height"] * self.replay.wait_ms
        elif config["parent"].get("one_way") or (config["runs_alone"] and not self.replay):
            self.schedule.start(self.now)

    def step(self, now: int) -> None:
        self.now = now
        if not self.replay:
            self._take_samples()
        self.switchboard.poll(now)
        schedule = self.schedule
        if schedule.running and (now - schedule.due) & MASK < HALF:
            self._cut(schedule.cut(now))
        self.role.tick(now)
        if (now - self._tend_due) & MASK < HALF:
            self._tend_due = after(now, _TEND_MS)
            self._tend()

    def up(self, peer: int) -> bool:
        """Whether there are keys to send to that peer under."""
        return self._peers[peer].end.session is not None and not self._peers[peer].revoked

    def send(self, peer: int, kind: int, window: int, body: "Buffer", length: int) -> bool:
        """Stamp and send. False if there are no keys, or no room in a padded link's queue."""
        if STAMP_SIZE + length > len(self._out):
            self._out = self._stamped(length)
        put(self._out, 0, WINDOW_SIZE, window)
        copy(self._out, STAMP_SIZE, body, 0, length)
        return self._peers[peer].send(kind, self._out, STAMP_SIZE + length)

    def answer(self, kind: int, window: int, body: "Buffer", length: int) -> bool:
        """Send the parent a window's result. In a stepped replay it is sent again on request."""
        sent = self.send(PARENT, kind, window, body, length)
        if self.stepped and window == self._step:
            self._out, self._answer = self._answer, self._out
            self._answer_kind, self._answer_length = kind, STAMP_SIZE + length
        return sent

    def decline(self, window: int, reason: int) -> None:
        """Tell the parent why a window has no result."""
        self._reason[0] = reason
        self.answer(NO_CODE, window, self._reason, 1)

    def _stamped(self, length: int) -> bytearray:
        buffer = bytearray(STAMP_SIZE + max(length, self.config["longest_body"]))
        copy(buffer, STAMP_MODEL, self.model, 0, MODEL_SIZE)
        return buffer

    def _take_samples(self) -> None:
        source, role, now = self._source, self.role, self.now
        if source is None:
            return
        for _ in range(_SAMPLES_A_TURN):
            news = source.poll(now)
            if news == SAMPLE:
                role.sample(source.sample)
                self._sampled = True
                self._sampled_at = now
                if self.faulty:
                    self._set_faulty(False)
            elif news == GAP:
                role.gap()
            else:
                if news == FAULT:
                    self._set_faulty(True)
                return

    def _set_faulty(self, faulty: bool) -> None:
        if faulty and not self.faulty:
            self.faults = min(self.faults + 1, WINDOW_MASK)
            self.role.gap()
        self.faulty = faulty
        self.upkeep.health.flag(layout.FAULTY_SENSOR, faulty)

    def _cut(self, window: int) -> None:
        self.turn = (self.schedule.count - 1) & WINDOW_MASK
        if self.replay:
            self.turn = window  # so that members play the same part of their recordings
            self.replay.seek(window % self.replay.windows)
            self._take_samples()
        # With a hop of one sample, the two clocks now and then leave a window without its own.
        fresh = self._sampled or 0 <= since(self.now, self._sampled_at) <= self._jitter_ms
        good = fresh and not self.faulty
        self._sampled = False
        if self._sound:
            self.role.window(window, good)
        else:
            self.decline(window, layout.SENSOR_FAULT)

    def _tend(self) -> None:
        now = self.now
        self.switchboard.tend(now)
        overdue = since(now, self._sampled_at) - self._jitter_ms
        if overdue > _STARVED_MS and self._source and not self.replay:
            self._set_faulty(True)
        if since(now, self._beacon_due) >= 0:
            self._beacon_due = after(now, self._beacon_ms)
            self._tell_members()
        self.upkeep.tend(now)

    def _tell_members(self) -> None:
        for peer in range(1, 1 + self.members):
            self._tell(self._peers[peer])

    def _tell(self, member: "Peer") -> None:
        """Give a member the time or, in a stepped replay, the step that is still open."""
        beacon, schedule = self._beacon, self.schedule
        if not member.end.session:
            return
        if self.stepped and self._step >= 0 and not self._answer_kind:
            put(beacon, 0, WINDOW_SIZE, self._step)
            beacon[layout.BEACON_STEP] = 1
        elif schedule.running:
            upcoming = schedule.window if self.replay else schedule.count
            put(beacon, 0, WINDOW_SIZE, (upcoming - 1) & WINDOW_MASK)
            put(beacon, layout.BEACON_ELAPSED, 4, schedule.elapsed(self.now))
        else:
            return
        member.send(BEACON, beacon, len(beacon))

    def _greet(self, peer: "Peer") -> None:
        if peer.index == PARENT:
            self.upkeep.report()
        elif peer.index <= self.members:
            self._tell(peer)

    def _deliver(self, peer: "Peer") -> None:
        kind, body, length = peer.end.kind, peer.end.body, peer.end.length
        if kind == BEACON:
            if peer.index == PARENT and length >= layout.BEACON_SIZE:
                self._hear_beacon(body)
        elif kind == HEALTH:
            if PARENT < peer.index <= self.members:
                self.upkeep.health.relay(peer.index - 1, body, length, self.upkeep.uptime_s)
        elif kind == ORDER:
            if peer.index == PARENT:
                self.upkeep.order(body, length)
        elif kind != DUMMY and kind <= LAST_TYPE and length >= STAMP_SIZE:
            if same(body, STAMP_MODEL, self.model, 0, MODEL_SIZE):
                window = get(body, 0, WINDOW_SIZE)
                self.role.frame(peer.index, kind, window, body, STAMP_SIZE, length - STAMP_SIZE)
            else:
                self.switchboard.count_rejection()

    def _hear_beacon(self, body: bytearray) -> None:
        window = get(body, 0, WINDOW_SIZE)
        if self.stepped and body[layout.BEACON_STEP]:
            self._take_step(window)
        elif not self.stepped and not body[layout.BEACON_STEP]:
            waiting = not self.schedule.running
            self.schedule.hear(self.now, window, get(body, layout.BEACON_ELAPSED, 4))
            if waiting:
                self._tell_members()

    def _take_step(self, window: int) -> None:
        if window != self._step:
            self._step, self._answer_kind = window, 0
            if self.replay and window < self.replay.windows:
                self._tell_members()
                self._cut(window)
            else:
                self.decline(window, layout.ENDED)
        elif self._answer_kind:
            self._peers[PARENT].send(self._answer_kind, self._answer, self._answer_length)
        else:
            self._tell_members()
            self.role.repeat(window)


def _role_module(config: "dict[str, Any]") -> "Any":
    """Only the role in use is loaded."""
    name = config["role"]["role"] if config["role"] else None
    if name == "events":
        from .roles import events as module
    elif name == "fields":
        from .roles import fields as module
    elif name == "readings":
        from .roles import readings as module
    else:
        from .roles import codes as module
    return module
