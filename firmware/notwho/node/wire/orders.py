"""Orders from the laptop to one node, under a key that the host, which relays them, lacks.

    the link id of the node addressed | nonce (13) | ciphertext | tag (8)

The only order is REVOKE and a link id. Obeying it twice changes nothing, so a replay is harmless.
"""

import os

from ..kernels.buffers import copy
from .format import LINK_ID_SIZE, TAG_SIZE
from .keys import cipher

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..kernels.plain.buffers import Buffer

REVOKE = 1
_NONCE_SIZE = 13
_TEXT_END = _NONCE_SIZE + 1 + LINK_ID_SIZE
_SEALED_SIZE = _TEXT_END + TAG_SIZE
ORDER_SIZE = LINK_ID_SIZE + _SEALED_SIZE


def seal_revocation(order_key: bytes, addressee: bytes, revoked: bytes) -> bytes:
    sealed = bytearray(os.urandom(_NONCE_SIZE) + bytes((REVOKE,)) + revoked + bytes(TAG_SIZE))
    cipher(order_key, _NONCE_SIZE).seal(sealed, _TEXT_END, addressee)
    return addressee + bytes(sealed)


class OrderReader:
    """After `open`, `text` holds the order's kind and its link id."""

    def __init__(self, order_key: bytes, link_id: bytes) -> None:
        self.text = bytearray(1 + LINK_ID_SIZE)
        self._cipher = cipher(order_key, _NONCE_SIZE)
        self._link_id = link_id
        self._sealed = bytearray(_SEALED_SIZE)

    def open(self, order: "Buffer", length: int) -> bool:
        if length != ORDER_SIZE:
            return False
        copy(self._sealed, 0, order, LINK_ID_SIZE, _SEALED_SIZE)
        return self._cipher.open(self._sealed, _SEALED_SIZE, self.text, self._link_id)
