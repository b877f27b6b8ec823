"""AES on bare blocks, for what is not a frame. `ccm` says how the chip's AES can fail."""

import sys

from ..kernels.buffers import last_nonzero, zero

_ECB = 1


class Aes:
    def __init__(self, key: bytes) -> None:
        if sys.implementation.name == "micropython":
            import cryptolib

            self._encrypt = cryptolib.aes(key, _ECB).encrypt
        else:
            from .cpython_ccm import library_ecb

            self._encrypt = library_ecb(key)

    def encrypt(self, source: "bytes | bytearray", target: bytearray) -> bool:
        """Whole blocks, into another buffer of the same size. If False, use none of it."""
        end = len(target)
        zero(target, 0, end)
        self._encrypt(source, target)
        while end and last_nonzero(target, end) >= end - 16:
            end -= 16
        return not end
