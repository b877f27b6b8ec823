"""The mask of one pair of wearers, for one roster. Each adds it with the other's opposite sign."""

import hashlib
import struct

from ..wire.aes import Aes
from .layout import words_format


def roster_digest(model: bytes, roster: bytes) -> bytes:
    """It covers the period, the round and who is on the roster."""
    return hashlib.sha256(model + roster).digest()


def pair_mask(key: bytes, digest: bytes, words: int) -> "tuple[int, ...] | None":
    """The CBC-MAC of the digest's two blocks and a position. None if the chip's AES failed.

    With a digest cut to fit one block, a host could search for two rosters with one mask.
    """
    aes, state = Aes(key), bytearray(16)
    if not aes.encrypt(digest[:16], state):
        return None
    mixed = bytearray(state)
    for at in range(16):
        mixed[at] ^= digest[16 + at]
    if not aes.encrypt(mixed, state):
        return None
    blocks = bytearray(bytes(state) * ((words + 3) // 4))
    for block in range(len(blocks) // 16):
        blocks[16 * block] ^= block
    mask = bytearray(len(blocks))
    return struct.unpack_from(words_format(words), mask) if aes.encrypt(blocks, mask) else None


def add_mask(share: "list[int]", mask: "tuple[int, ...]", sign: int) -> None:
    for at in range(len(share)):
        share[at] = (share[at] + sign * mask[at]) & 0xFFFFFFFF
