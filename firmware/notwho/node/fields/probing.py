"""On-node learning. A probe asks a receiver whether a mask would do, and carries no field.

So exploring neither risks an alarm nor gives anything away.
"""

from ..platform.ticks import after, since
from ..wire.format import PROBE
from .learner import MASKS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from ..core.context import Context
    from ..core.payload import Payload
    from .learner import Learner

_NONE = -1
_CALIBRATING_MS = 100
_UNANSWERED_MS = 2_000
_CALIBRATED_MS = 60_000  # probes go on, since a receiver's needs may change


class Prober:
    def __init__(
        self, node: "Context", learner: "Learner", peers: "Sequence[int]", interval_ms: int
    ) -> None:
        self._node = node
        self._learner = learner
        self._peers = peers
        self._pause = 8 * interval_ms  # leaves a padded link's turns to the messages
        self._body = bytearray(1)
        self._asked = _NONE
        self._turn = 0
        self._hurry = 0  # after any news, a whole round of probes goes quickly
        self._due = node.now

    def tick(self, now: int) -> int:
        if since(now, self._due) >= 0:
            self._turn = (self._turn + 1) % len(self._peers)
            self._asked = self._body[0] = self._learner.explore()
            sent = self._node.send(self._peers[self._turn], PROBE, 0, self._body, 1)
            self._wait(_UNANSWERED_MS if sent else _CALIBRATING_MS)
        return since(self._due, now)

    def hear(self, payload: "Payload") -> bool:
        """Take a probe's answer, and say whether the learner has news to store."""
        if payload.length != 2 or payload.peer != self._peers[self._turn]:
            return False
        mask = payload.body[payload.start]
        if mask != self._asked:
            return False
        self._asked = _NONE
        news = self._learner.update(mask, payload.body[payload.start + 1] == 1)
        self._hurry = MASKS if news else max(0, self._hurry - 1)
        self._wait(_CALIBRATING_MS if self._hurry else _CALIBRATED_MS)
        return news

    def _wait(self, delay: int) -> None:
        self._due = after(self._node.now, delay + self._pause)
