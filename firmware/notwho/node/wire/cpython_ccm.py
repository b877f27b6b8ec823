"""The interface of `ccm.Ccm` on the `cryptography` package, for CPython."""

from cryptography.exceptions import InvalidTag  # pyright: ignore[reportMissingImports]
from cryptography.hazmat.primitives.ciphers import aead  # pyright: ignore[reportMissingImports]


class LibraryCcm:
    def __init__(self, key: bytes, nonce_size: int) -> None:
        self._aes = aead.AESCCM(key, 8)
        self._nonce_size = nonce_size

    def seal(self, frame: bytearray, end: int, associated: "bytes | None" = None) -> None:
        at = self._nonce_size
        frame[at : end + 8] = self._aes.encrypt(frame[:at], frame[at:end], associated)

    def open(
        self,
        frame: "bytes | bytearray | memoryview",
        size: int,
        plain: bytearray,
        associated: "bytes | None" = None,
    ) -> bool:
        at = self._nonce_size
        try:
            plain[: size - at - 8] = self._aes.decrypt(frame[:at], frame[at:size], associated)
        except InvalidTag:
            return False
        return True
