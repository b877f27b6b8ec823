"""What a node does with its samples. The runtime calls these hooks; none may block or allocate."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array

    from ..kernels.plain.buffers import Buffer
    from ..runtime import Node

PARENT = 0  # among a node's peers: then come its members, and then its neighbours


class Role:
    """To keep something across boots, hold it in `state` and set `dirty` when it changes."""

    def __init__(self, node: "Node") -> None:
        self.node = node
        self.state = bytearray(0)
        self.dirty = False

    def self_test(self) -> bool:
        return True

    def restored(self) -> None:
        """`state` has been filled with what this model stored before the boot."""

    def sample(self, counts: "array") -> None:
        """One count for each channel, in a buffer that is reused."""

    def gap(self) -> None:
        """The next sample does not follow the last."""

    def window(self, window: int, good: bool) -> None:
        """A window is due. It is good if the sensor works and its last sample is recent."""

    def repeat(self, window: int) -> None:
        """Stepped replay: the parent asks again for a window that is still unanswered."""

    def frame(
        self, peer: int, kind: int, window: int, body: "Buffer", start: int, length: int
    ) -> None:
        """A payload with this model's stamp. Its content is `length` bytes from `start`."""

    def tick(self, now: int) -> None:
        """Called on every turn of the loop."""
