"""An event node's link with the host: alarms, quiet messages, acknowledgements and feedback."""

from array import array

from ..core.context import IDLE_MS, PARENT
from ..fields.message import RAISED, get_reading
from ..kernels.buffers import copy
from ..platform.ticks import after, since
from ..wire.format import ACKNOWLEDGEMENT, ALARM, MESSAGE
from .alarms import ID_BYTES, KIND, MASK, READING, Alarms

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..core.context import Context
    from ..core.payload import Payload
    from ..fields.message import Writer
    from .agent import Agent

_FIRST_RETRY_MS = 100
_SLOWEST_RETRY_MS = 3_200


class Reporter:
    def __init__(
        self, node: "Context", settings: "dict[str, Any]", writer: "Writer", storage: bytearray
    ) -> None:
        self._node = node
        self._writer = writer
        self._storage = storage
        self._quiet_every = 1 if node.stepped else settings["quiet_every"]
        self._turns = 3 * settings["interval_ms"]  # a padded link's round trip
        self._message = bytearray(writer.longest + ID_BYTES)
        self._reading = array("h", [0] * len(settings["band"]))
        self._retry = _FIRST_RETRY_MS
        self._due = 0
        self._at = self._age = self._mask = self._length = 0  # of the alarm that is being sent
        self._unanswered = False
        self._was_quiet = False
        self._rest = 0  # windows until the node may repeat that it is quiet
        self.alarms = Alarms(storage, len(self._reading), node.random(3))
        self.window = -1  # the current one, once there is one

    def begin(self, window: int) -> None:
        self.window = window
        self.alarms.count_window()
        if self._rest:
            self._rest -= 1

    def report(self, agent: "Agent", mask: int) -> None:
        """Tell the host of the current window, if there is anything to tell."""
        if agent.is_event():
            self._was_quiet = False
            idle = not self.alarms.waiting()
            self._unanswered = self.alarms.add(mask, agent.kind, agent.reading)
            if not self._unanswered:
                self._node.switchboard.count_drop()
            elif idle:
                self._send_oldest(_FIRST_RETRY_MS)
        elif self.window % self._quiet_every == 0 and not self._rest:
            # The host numbers the windows, and each delay would tell it if neighbours were asked.
            self._rest = (self._quiet_every + 1) // 2
            self._say_quiet()
        elif not self._was_quiet:
            self._say_quiet()

    def tick(self, now: int) -> int:
        if self.window < 0 or not self.alarms.waiting():
            self._due = now
            return IDLE_MS
        if since(now, self._due) >= 0:
            self._send_oldest(min(2 * self._retry, _SLOWEST_RETRY_MS))
        return since(self._due, now)

    def is_overdue(self) -> bool:
        """Whether alarms wait for a host that seems to be away."""
        return self._retry == _SLOWEST_RETRY_MS and self.alarms.waiting() > 0

    def acknowledged(self, payload: "Payload") -> None:
        if payload.length == ID_BYTES and self.alarms.acknowledge(payload.body, payload.start):
            self._retry = _FIRST_RETRY_MS
            if self.alarms.waiting() and self.window >= 0:
                self._send_oldest(_FIRST_RETRY_MS)

    def feedback(self, agent: "Agent", payload: "Payload") -> None:
        if payload.length != ID_BYTES + 1:
            return
        at = self.alarms.judge(payload.body, payload.start)
        if at and not payload.body[payload.start + ID_BYTES]:
            get_reading(self._storage, at + READING, self._reading)
            agent.detector.learn_false_alarm(self._reading)
        copy(self._message, 0, payload.body, payload.start, ID_BYTES)
        self._node.send(PARENT, ACKNOWLEDGEMENT, payload.window, self._message, ID_BYTES)

    def _say_quiet(self) -> None:
        self._was_quiet = True
        self._message[0] = 0
        self._node.answer(MESSAGE, self.window, self._message, 1)

    def _send_oldest(self, retry: int) -> None:
        self._at = self.alarms.oldest()
        self._age = self.alarms.age(self._at)
        window, answers = self.window, self._unanswered and self._age == 0
        if self._node.stepped:  # a repeat must not pass for the answer to a later window
            window, self._age = window - self._age, 0
        self._write()
        if answers:
            self._unanswered = False
            self._node.answer(ALARM, window, self._message, self._length)
        else:
            self._node.send(PARENT, ALARM, window, self._message, self._length)
        self._retry = retry
        self._due = after(self._node.now, retry + self._turns)

    def _write(self) -> None:
        self._mask = self._storage[self._at + MASK] | RAISED
        kind, start = self._storage[self._at + KIND], self._at + READING
        self._length = self._writer.write(
            self._message, self._mask, self._storage, start, kind, self._age
        )
        copy(self._message, self._length, self._storage, self._at, ID_BYTES)
        self._length += ID_BYTES
