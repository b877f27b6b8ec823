"""The peers that the laptop has told a node to drop. The list lies outside the slots."""

from ..wire.format import LINK_ID_SIZE
from ..wire.layout import REVOKED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .context import Context

_STORED = "revoked"


def shut_out(node: "Context", link_ids: bytes) -> None:
    """Drop those of the node's peers for good, and any that were dropped before.

    Nothing is ever taken off the stored list: the install in the other slot may have other peers.
    """
    stored = known = node.storage.read(_STORED)
    for peer in node.peers[1:]:
        if _holds(link_ids, peer.node_id) and not _holds(known, peer.node_id):
            known += peer.node_id
        if _holds(known, peer.node_id):
            peer.revoked = True
            if peer.index <= node.members:
                node.health.mark(peer.index - 1, REVOKED)
    if known != stored:
        node.storage.write(_STORED, known)


def _holds(link_ids: bytes, one: bytes) -> bool:
    return any(
        link_ids[at : at + LINK_ID_SIZE] == one for at in range(0, len(link_ids), LINK_ID_SIZE)
    )
