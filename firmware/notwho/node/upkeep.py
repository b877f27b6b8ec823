"""A node's slow duties: health reports, keeping links alive, orders, and saving its state."""

from binascii import unhexlify

from .health import Health
from .kernels.buffers import same
from .platform.ticks import after, since
from .roles.base import PARENT
from .wire import layout
from .wire.format import DUMMY, HEALTH, HEALTH_INTERVAL_MS, LINK_ID_SIZE, ORDER
from .wire.orders import ORDER_SIZE, REVOKE, OrderReader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .links.switchboard import Peer
    from .platform.storage import Storage
    from .runtime import Node

_KEEP_ALIVE_S = 3  # a neighbour that rebooted can ask nothing until its caller speaks
_SAVE_GAP_S = 600  # 53,000 writes a year at most, which littlefs spreads over the flash
_QUEUED_BEFORE_ORDER = 4  # the other half of a padded link's queue stays free for beacons
_STATE = "state"
_REVOKED = "revoked"


class Upkeep:
    def __init__(self, node: "Node", storage: "Storage") -> None:
        self.health = Health(node.config, node.boot)
        self.uptime_s = 0
        self._node = node
        self._storage = storage
        self._peers = node.switchboard.peers
        self._link_id = self._peers[PARENT].end.link_id
        self._orders = OrderReader(unhexlify(node.config["order_key"]), self._link_id)
        self._second = node.now
        self._reported_s = 0
        self._kept_alive_s = 0
        self._relays = self._most_relays = len(self.health.payload) // layout.HEALTH_SIZE
        self._saved_s = -_SAVE_GAP_S + 60  # not at once, or a crash loop would wear the flash
        revoked = storage.read(_REVOKED)
        for peer in self._peers[1:]:
            starts = range(0, len(revoked), LINK_ID_SIZE)
            if peer.revoked or peer.node_id in [revoked[at : at + LINK_ID_SIZE] for at in starts]:
                self._revoke(peer)

    def restore(self) -> None:
        """Give the role what it stored, unless that was under another model."""
        role, model = self._node.role, self._node.model
        if not role.state or self._node.replay:  # a replay starts from the model, each time
            return
        stored = self._storage.read(_STATE)
        if stored.startswith(model) and len(stored) == len(model) + len(role.state):
            role.state[:] = stored[len(model) :]
            role.restored()

    def tend(self, now: int) -> None:
        seconds = since(now, self._second) // 1000
        if seconds <= 0:
            return
        self._second = after(self._second, 1000 * seconds)
        self.uptime_s += seconds
        if self._relays < self._most_relays:
            self._relays += 1
        if self.health.changed or self.uptime_s - self._reported_s >= HEALTH_INTERVAL_MS // 1000:
            self.report()
        node = self._node
        if self.uptime_s - self._kept_alive_s >= _KEEP_ALIVE_S:
            self._kept_alive_s = self.uptime_s
            for peer in self._peers:
                beaconed = peer.index <= node.members and node.schedule.running
                if peer.index and not beaconed and peer.end.session and not peer.pacer:
                    peer.send(DUMMY, b"", 0)
        role = node.role
        if role.dirty and self.uptime_s - self._saved_s >= _SAVE_GAP_S and not node.replay:
            self._saved_s = self.uptime_s
            role.dirty = not self._storage.write(_STATE, node.model + bytes(role.state))

    def report(self) -> None:
        node, health = self._node, self.health
        self._reported_s = self.uptime_s
        health.update(self.uptime_s, node.switchboard.drops, node.switchboard.rejected, node.faults)
        if node.up(PARENT):
            self._peers[PARENT].send(HEALTH, health.payload, len(health.payload))

    def order(self, body: bytearray, length: int) -> None:
        """Obey an order for this node, or pass it down towards the node that it is for."""
        if length != ORDER_SIZE:
            return
        if not same(body, 0, self._link_id, 0, LINK_ID_SIZE):
            for member in range(self._node.members):
                if self.health.covers(member, body, 0):
                    self._relay(self._peers[member + 1], body)
            return
        if not self._orders.open(body, length):
            self._node.switchboard.count_rejection()
            return
        text = self._orders.text
        for peer in self._peers:
            if (
                peer.index != PARENT
                and not peer.revoked
                and text[0] == REVOKE
                and same(text, 1, peer.node_id, 0, LINK_ID_SIZE)
            ):
                self._revoke(peer)
                gone = [other.node_id for other in self._peers[1:] if other.revoked]
                self._storage.write(_REVOKED, b"".join(gone))

    def _relay(self, member: "Peer", order: bytearray) -> None:
        """Only the addressee can check an order, so a head passes on one a second, after a burst.

        A flood would crowd out its beacons, and the host could pick the members that it fuses.
        """
        if self._relays and not (member.pacer and member.pacer.waiting >= _QUEUED_BEFORE_ORDER):
            self._relays -= 1
            member.send(ORDER, order, ORDER_SIZE)

    def _revoke(self, peer: "Peer") -> None:
        peer.revoked = True
        if peer.index <= self._node.members:
            self.health.mark(peer.index - 1, layout.REVOKED)
