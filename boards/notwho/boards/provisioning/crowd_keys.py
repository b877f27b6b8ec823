"""A key for each pair of a crowd's wearers. Each node gets only those of its own pairs."""

import hmac
from collections.abc import Mapping

from notwho.node.crowd.layout import KEY_SIZE


def crowd_name(secret: bytes, generations: Mapping[int, int]) -> bytes:
    """Nodes with the same name agree on every place and every key."""
    return hmac.digest(secret, f"crowd {sorted(generations.items())}".encode(), "sha256")[:4]


def pair_keys(secret: bytes, generations: Mapping[int, int], number: int) -> bytes:
    own = number, generations[number]
    return b"".join(
        bytes(KEY_SIZE)
        if other == own
        else hmac.digest(secret, f"pair {sorted((own, other))}".encode(), "sha256")[:KEY_SIZE]
        for other in sorted(generations.items())
    )
