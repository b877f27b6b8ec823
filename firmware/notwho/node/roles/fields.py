"""The role of a precoding node that chooses, by its confidence, which fields to send."""

from ..fields.learner import STORED_BYTES, Filter
from ..fields.message import EVENT, VALUE, Writer
from ..fields.probing import Prober
from ..wire.format import MESSAGE, VERDICT
from .base import PARENT
from .codes import Precoding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..kernels.plain.buffers import Buffer
    from ..runtime import Node


class Filtered(Precoding):
    def __init__(self, node: "Node") -> None:
        super().__init__(node)
        settings = node.config["role"]
        self._filter = Filter(settings, "host", VALUE | EVENT)
        self._writer = Writer(settings)
        self._message = bytearray(self._writer.longest)
        self._prober = None
        if settings["learn"] and not node.stepped:
            self._prober = Prober(node, self._filter.learner, (PARENT,), settings["interval_ms"])
            self.state = bytearray(STORED_BYTES)

    def restored(self) -> None:
        self._filter.learner.load(self.state, 0)

    def emit(self, window: int) -> None:
        precoder, message = self.precoder, self._message
        mask = self._filter.mask(precoder.margin)
        length = self._writer.write(message, mask, precoder.code, 0, precoder.decision, 0)
        self.node.answer(MESSAGE, window, message, length)

    def frame(
        self, peer: int, kind: int, window: int, body: "Buffer", start: int, length: int
    ) -> None:
        if kind != VERDICT:
            # With super() this method would be a closure, and calling it would allocate.
            Precoding.frame(self, peer, kind, window, body, start, length)
        elif self._prober and self._prober.hear(peer, body, start, length):
            self._filter.learner.save(self.state, 0)
            self.dirty = True

    def tick(self, now: int) -> None:
        Precoding.tick(self, now)
        if self._prober:
            self._prober.tick(now)


def make(node: "Node") -> Filtered:
    return Filtered(node)
