"""A node's peers, and the way from each to a link and back."""

from binascii import unhexlify

from ..kernels.buffers import same
from ..wire.format import DELIVERED, HANDSHAKE, LINK_ID_SIZE, MALFORMED, PREFIX_SIZE
from ..wire.keys import Salts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..kernels.plain.buffers import Buffer
    from ..wire.end import End
    from ..wire.pacer import Pacer
    from .base import Link

_FRAMES_A_TURN = 16  # so that a flood cannot stop the sampling
_MAX_COUNT = 0xFFFFFF


class Peer:
    """The other end of one link. `node_id` is the id of that node's link to its own parent."""

    def __init__(self, board: "Switchboard", entry: "dict[str, Any]", link: "Link") -> None:
        self.index = len(board.peers)
        self.node_id = unhexlify(entry.get("node_id", ""))
        self.link = link
        self.address = entry.get("address")  # without one, it is learned from authentic frames
        self.learns = self.address is None
        self.revoked = entry["key"] is None
        self.pacer: Pacer | None = None
        self._board = board
        if entry.get("one_way"):
            from ..wire.caller import OneWayCaller as Kind
        elif entry["calls"]:
            from ..wire.caller import Caller as Kind
        else:
            from ..wire.listener import Listener as Kind
        key = unhexlify(entry["key"] or "")
        self.end: End = Kind(unhexlify(entry["link_id"]), key, board.salts, self.transmit)

    def transmit(self, frame: "Buffer", size: int) -> None:
        if not self.link.send(frame, size, self.address):
            self._board.count_drop()

    def send(self, kind: int, body: "Buffer", length: int) -> bool:
        if self.revoked:
            return False
        if (self.pacer or self.end).send(kind, body, length):
            return True
        self._board.count_drop()
        return False


class Switchboard:
    """Calls `deliver(peer)` for each payload that arrives, and `greet(peer)` on new keys."""

    def __init__(
        self,
        entries: "list[dict[str, Any]]",
        links: "dict[str, Link]",
        salts: Salts,
        deliver: "Callable[[Peer], None]",
        greet: "Callable[[Peer], None]",
    ) -> None:
        self.salts = salts
        self.drops = 0
        self.rejected = 0
        self.peers: list[Peer] = []
        for entry in entries:
            self.peers.append(Peer(self, entry, links[entry["link"]]))
        self._links = list(links.values())
        self._deliver = deliver
        self._greet = greet
        self._sessions: list[object] = [None] * len(entries)
        self._paced: list[Peer] = []

    def pad(self, size: int, interval_ms: int) -> None:
        """Give every link frames of one size, at one rate."""
        from ..wire.pacer import Pacer

        for peer in self.peers:
            peer.end.pad(size)
            peer.pacer = Pacer(peer.end, interval_ms, slot_size=size)
        self._paced = self.peers

    def count_drop(self) -> None:
        self.drops = min(self.drops + 1, _MAX_COUNT)

    def count_rejection(self) -> None:
        self.rejected = min(self.rejected + 1, _MAX_COUNT)

    def poll(self, now: int) -> None:
        """Send what the pacers owe, and take in what has arrived."""
        for peer in self._paced:
            if peer.pacer and not peer.revoked:
                peer.pacer.tick(now)
        for link in self._links:
            for _ in range(_FRAMES_A_TURN):
                size = link.receive()
                if not size:
                    break
                self._route(link, size)

    def tend(self, now: int) -> None:
        """Keep the links and their keys up. A few times a second is enough."""
        for link in self._links:
            link.tend(now)
        for peer in self.peers:
            if not peer.revoked:
                peer.end.tick(now)
                self._notice_keys(peer)

    def _route(self, link: "Link", size: int) -> None:
        frame = link.frame
        for peer in self.peers:
            if (
                size > PREFIX_SIZE
                and peer.link is link
                and same(frame, 1, peer.end.link_id, 0, LINK_ID_SIZE)
                and not peer.revoked
            ):
                self._take(peer, size)
                return
        self.count_rejection()
        link.doubt()

    def _take(self, peer: Peer, size: int) -> None:
        link, end = peer.link, peer.end
        outcome = end.receive(link.frame, size)
        origin = link.origin
        if outcome >= MALFORMED:
            self.count_rejection()
        if outcome >= MALFORMED or (peer.learns and (end.reply or peer.address is None)):
            link.doubt()
        if peer.learns and origin is not None and outcome < HANDSHAKE:
            peer.address = origin
        if end.reply:
            link.send(end.reply, len(end.reply), origin if peer.learns else peer.address)
        self._notice_keys(peer)
        if outcome == DELIVERED:
            self._deliver(peer)

    def _notice_keys(self, peer: Peer) -> None:
        if peer.end.session is not self._sessions[peer.index]:
            self._sessions[peer.index] = peer.end.session
            self._greet(peer)
