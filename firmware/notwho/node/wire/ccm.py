"""AES-CCM (RFC 3610) with an 8-byte tag, built on ECB, in place and without allocation.

Each AES call encrypts two blocks, one of the MAC and one of the key stream, so a frame of one
block takes two calls.
"""

from ..kernels.buffers import ccm_block, ccm_start, ccm_tag, copy, same, zero

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ..kernels.plain.buffers import Buffer

# One scratch area serves every key: the firmware has one thread.
_state = bytearray(64)
_feed = memoryview(_state)[:32]
_result = memoryview(_state)[32:]
_tag = bytearray(8)


class Ccm:
    """Works on frames laid out as nonce, text, tag. `encrypt(source, target)` is AES-ECB."""

    def __init__(self, encrypt: "Callable[..., object]", nonce_size: int) -> None:
        self._encrypt = encrypt
        self._nonce_size = nonce_size

    def seal(self, frame: bytearray, end: int, associated: "bytes | None" = None) -> None:
        """Encrypt the text that stops at `end`, and put the tag there."""
        encrypt = self._encrypt
        at = self._nonce_size
        ccm_start(_state, frame, at, end - at)
        if associated:
            self._absorb(associated)
        encrypt(_feed, _result)
        while at < end:
            ccm_block(_state, frame, at, end, 0)
            encrypt(_feed, _result)
            at += 16
        ccm_tag(_state, frame, end)

    def open(
        self, frame: "Buffer", size: int, plain: bytearray, associated: "bytes | None" = None
    ) -> bool:
        """Whether the frame is authentic. Only then does `plain` start with its text."""
        encrypt = self._encrypt
        length = size - self._nonce_size - 8
        copy(plain, 0, frame, self._nonce_size, length)
        ccm_start(_state, frame, self._nonce_size, length)
        if associated:
            self._absorb(associated)
        encrypt(_feed, _result)
        at = 0
        while at < length:
            ccm_block(_state, plain, at, length, 1)
            encrypt(_feed, _result)
            at += 16
        ccm_tag(_state, _tag, 0)
        if same(_tag, 0, frame, size - 8, 8):
            return True
        zero(plain, 0, length)
        return False

    def _absorb(self, associated: bytes) -> None:
        """Chain the length and then the bytes of the associated data into the MAC."""
        _state[0] |= 0x40
        length = len(associated)
        for position in range(length + 2):
            if position & 15 == 0:
                self._encrypt(_feed, _result)
                copy(_state, 0, _state, 32, 16)
            if position < 2:
                _state[position] ^= length & 255 if position else length >> 8
            else:
                _state[position & 15] ^= associated[position - 2]
