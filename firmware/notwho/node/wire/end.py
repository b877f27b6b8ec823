"""What both ends of a link do: seal, pad and fragment payloads, and open them again.

An end keeps its previous session for a while, so a change of keys loses no frame in flight.
"""

from ..kernels.buffers import fill, last_nonzero, put, same, zero
from .format import (
    DELIVERED,
    FORGED,
    FRAGMENT,
    FRAGMENT_TRAILER,
    HEADER_SIZE,
    LINK_ID_SIZE,
    MALFORMED,
    MAX_COUNTER,
    MAX_FRAME,
    MAX_PAYLOAD,
    MIN_PADDED_FRAME,
    OTHER_VERSION,
    OVERHEAD,
    PARTIAL,
    PREFIX_SIZE,
    REPLAYED,
    SEALED,
    TAG_SIZE,
    VERSION,
)
from .fragments import Assembly
from .keys import LinkKey, Salts
from .session import REPLAY_WINDOW, Session

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ..kernels.plain.buffers import Buffer

    Transmit = Callable[[Buffer, int], object]


class End:
    """One end of a link.

    `transmit(buffer, size)` is given each frame, in a buffer that is reused. After `receive`:

    - if it answered DELIVERED, the payload is `body[:length]` and its type is `kind`;
    - `reply`, unless None, must go back to where the frame came from;
    - `fresh` is true if the frame was the first under new keys.
    """

    def __init__(
        self,
        link_id: bytes,
        key: bytes,
        salts: "Salts | None" = None,
        transmit: "Transmit | None" = None,
        pad_to: int = 0,
    ) -> None:
        if len(link_id) != LINK_ID_SIZE:
            raise ValueError("a link id of the wrong size")
        self.link_id = link_id
        self.transmit: Transmit = transmit or self._collect
        self.session: Session | None = None
        self.kind = 0
        self.length = 0
        self.body = self._plain = bytearray(MAX_FRAME - HEADER_SIZE - TAG_SIZE)
        self.reply: bytes | None = None
        self.fresh = False
        self._key = LinkKey(key)
        self._salts = salts or Salts()
        self._previous: Session | None = None
        self._frame = bytearray(MAX_FRAME)
        self._frame[:PREFIX_SIZE] = bytes((SEALED,)) + link_id
        self._serial = 0
        self._assembly = Assembly()
        self._collected: list[bytes] = []
        self.pad(pad_to)

    def pad(self, size: int) -> None:
        """From now on make every sealed frame `size` bytes, or with 0 as short as it can be."""
        if size and not MIN_PADDED_FRAME <= size <= MAX_FRAME:
            raise ValueError("no such frame size")
        self._pad_to = size
        self._capacity = (size or MAX_FRAME) - OVERHEAD

    def tick(self, now: int) -> None:
        """Only a caller has anything to do as time passes."""

    def send(self, kind: int, body: "Buffer", length: int) -> bool:
        """Seal and transmit `body[:length]`. False if there are no keys to send it under."""
        offset = self.send_part(kind, body, length, 0)
        while 0 <= offset < length:
            offset = self.send_part(kind, body, length, offset)
        return offset >= 0

    def send_part(self, kind: int, body: "Buffer", length: int, offset: int) -> int:
        """Transmit one frame of a payload. Gives the offset for the next, or -1 without keys."""
        session = self.session
        if session is None or session.sent > MAX_COUNTER:
            return -1
        frame = self._frame
        part = length
        if length <= self._capacity:
            fill(frame, session.sent, body, 0, length)
            end = HEADER_SIZE + length
        else:
            if length > MAX_PAYLOAD:
                raise ValueError("payload too long")
            if offset == 0:
                self._serial = (self._serial + 1) & 0xFFFF
            part = min(length - offset, self._capacity - FRAGMENT_TRAILER)
            fill(frame, session.sent, body, offset, part)
            end = HEADER_SIZE + part + FRAGMENT_TRAILER
            put(frame, end - 6, 2, self._serial)
            put(frame, end - 4, 2, offset)
            put(frame, end - 2, 2, length)
            kind |= FRAGMENT
        session.sent += 1
        frame[end] = kind
        end += 1
        if self._pad_to:
            zero(frame, end, self._pad_to)
            end = self._pad_to - TAG_SIZE
        session.seal(frame, end)
        self.transmit(frame, end + TAG_SIZE)
        return offset + part

    def frames(self, kind: int, body: bytes = b"") -> "list[bytes]":
        """Like `send`, but gives the frames to the caller: none if there are no keys."""
        transmit, self.transmit = self.transmit, self._collect
        try:
            self.send(kind, body, len(body))
        finally:
            self.transmit = transmit
        return self.take()

    def take(self) -> "list[bytes]":
        """The frames gathered so far by an end that was given no `transmit`."""
        frames, self._collected = self._collected, []
        return frames

    def payload(self) -> bytes:
        """A copy of the payload just delivered."""
        return bytes(self.body[: self.length])

    def receive(self, frame: "Buffer", size: int) -> int:
        """Take a frame, and answer with one of the outcomes in `format`."""
        self.reply = None
        self.fresh = False
        if not PREFIX_SIZE < size <= MAX_FRAME:
            return MALFORMED
        if frame[0] != SEALED:
            if frame[0] >> 4 != VERSION:
                return OTHER_VERSION
            return self._handshake(bytes(frame[:size]))
        if size < OVERHEAD:
            return MALFORMED
        plain = self._plain
        counter = frame[6] << 16 | frame[7] << 8 | frame[8]
        session = self.session
        if session is not None and session.open(frame, size, plain):
            if not session.admit(counter):
                return REPLAYED
            if self._previous is not None and counter >= REPLAY_WINDOW:
                self._forget_previous()
        elif self._previous is not None and self._previous.open(frame, size, plain):
            if not self._previous.admit(counter):
                return REPLAYED
            session = self._previous
        else:
            outcome = self._open_otherwise(frame, size, counter)
            if outcome != DELIVERED:
                return outcome
            session = self.session
        end = last_nonzero(plain, size - HEADER_SIZE - TAG_SIZE)
        if end < 0:
            return MALFORMED
        kind = plain[end]
        if kind < FRAGMENT:
            self.kind, self.body, self.length = kind, plain, end
            return DELIVERED
        if session is not self.session:  # serials of two sessions must not meet
            return PARTIAL
        assembly = self._assembly
        outcome = assembly.add(plain, end)
        self.kind, self.body, self.length = kind - FRAGMENT, assembly.body, assembly.total
        return outcome

    def _collect(self, frame: "Buffer", size: int) -> None:
        self._collected.append(bytes(frame[:size]))

    def _forget_previous(self) -> None:
        self._previous = None

    def _adopt(self, session: Session) -> None:
        self._previous, self.session = self.session, session
        self._assembly.forget()

    def _signed(self, form: int, content: bytes, context: bytes = b"") -> bytes:
        """A handshake frame. Its tag also covers `context`, which the other end knows."""
        head = bytes((form,)) + self.link_id + content
        return head + self._key.tag(head + context)

    def _authentic(self, frame: bytes, content_size: int, context: bytes = b"") -> bool:
        end = PREFIX_SIZE + content_size
        if len(frame) != end + TAG_SIZE:
            return False
        return bool(same(frame, end, self._key.tag(frame[:end] + context), 0, TAG_SIZE))

    def _handshake(self, frame: bytes) -> int:
        return MALFORMED

    def _open_otherwise(self, frame: "Buffer", size: int, counter: int) -> int:
        """A last try at a frame that no adopted session opens."""
        return FORGED
