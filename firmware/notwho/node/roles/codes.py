"""The usual role: a code for each window. A head waits a bounded time for its members' codes."""

from ..kernels.buffers import copy
from ..platform.ticks import after, since
from ..precoder.pipeline import Precoder
from ..wire.format import CODE, NO_CODE
from ..wire.layout import FILLING, SENSOR_FAULT
from .base import Role

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..kernels.plain.buffers import Buffer
    from ..runtime import Node

PROGRAM_FILE = "program.bin"
_NONE = -1


class Precoding(Role):
    def __init__(self, node: "Node") -> None:
        super().__init__(node)
        with open(node.folder + PROGRAM_FILE, "rb") as stream:
            self.precoder = precoder = Precoder(stream)
        self.sample = precoder.push  # spares a call for each sample
        self._codes = [bytearray(size) for size in precoder.member_bytes]
        # For each member: the turn that it last answered for, and 0 or why it had no code.
        self._turns = [_NONE] * len(self._codes)
        self._reasons = [0] * len(self._codes)
        self._window = _NONE  # the one that is waiting for members
        self._turn = _NONE
        self._own = 0
        self._deadline = 0

    def self_test(self) -> bool:
        return self.precoder.self_test()

    def gap(self) -> None:
        self.precoder.clear()

    def window(self, window: int, good: bool) -> None:
        node, precoder = self.node, self.precoder
        if self._window != _NONE and not node.stepped:
            self._finish()
        self._own = 1 if good and precoder.full and precoder.channels else 0
        if self._own:
            precoder.compute()
        self._window, self._turn = window, node.turn
        self._deadline = after(node.now, node.wait_ms)
        self._finish_if_complete()

    def frame(
        self, peer: int, kind: int, window: int, body: "Buffer", start: int, length: int
    ) -> None:
        member = peer - 1
        if not 0 <= member < len(self._codes):
            return
        if self._window != _NONE and self._turns[member] == self._turn:
            return  # a straggler must not displace the answer that is about to be used
        if kind == CODE and length == len(self._codes[member]):
            copy(self._codes[member], 0, body, start, length)
            self._reasons[member] = 0
        elif kind == NO_CODE and length:
            self._reasons[member] = body[start] or FILLING
        else:
            return
        self._turns[member] = window
        if self._window != _NONE:
            self._finish_if_complete()

    def tick(self, now: int) -> None:
        if self._window != _NONE and self.node.wait_ms and since(now, self._deadline) >= 0:
            self._finish()

    def emit(self, window: int) -> None:
        """Send what the precoder has just finished."""
        code = self.precoder.code
        self.node.answer(CODE, window, code, len(code))

    def _finish_if_complete(self) -> None:
        peers = self.node.switchboard.peers
        for member in range(len(self._codes)):
            if self._turns[member] != self._turn and not peers[member + 1].revoked:
                return
        self._finish()

    def _finish(self) -> None:
        window, self._window = self._window, _NONE
        present = self._own
        reason = SENSOR_FAULT if self.node.faulty else FILLING
        for member in range(len(self._codes)):
            if self._turns[member] == self._turn:
                self._turns[member] = _NONE  # a code is used once
                if not self._reasons[member]:
                    present |= 2 << member
                elif self._reasons[member] == SENSOR_FAULT:
                    reason = SENSOR_FAULT
        if present:
            self.precoder.finish(present, self._codes)
            self.emit(window)
        else:
            self.node.decline(window, reason)


def make(node: "Node") -> Role:
    return Precoding(node)
