"""The laptop's orders: obeyed if they are for this node, else passed down towards their node."""

from binascii import unhexlify

from ..core.context import PARENT
from ..core.revocations import shut_out
from ..kernels.buffers import same
from ..wire.format import LINK_ID_SIZE, ORDER
from ..wire.layout import HEALTH_SIZE
from ..wire.orders import ORDER_SIZE, REVOKE, OrderReader
from .base import Service

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.context import Context
    from ..core.payload import Payload
    from ..links.switchboard import Peer

_QUEUED_BEFORE_ORDER = 4  # the other half of a padded link's queue stays free for beacons


class Orders(Service):
    def __init__(self, node: "Context") -> None:
        super().__init__(node)
        self._link_id = node.peers[PARENT].end.link_id
        self._reader = OrderReader(unhexlify(node.config["order_key"]), self._link_id)
        self._burst = len(node.health.payload) // HEALTH_SIZE
        self._relayed_s = -self._burst
        shut_out(node, b"")

    def receive(self, payload: "Payload") -> None:
        if payload.peer != PARENT or payload.length != ORDER_SIZE:
            return
        if not same(payload.body, 0, self._link_id, 0, LINK_ID_SIZE):
            for member in range(self.node.members):
                if self.node.health.covers(member, payload.body, 0):
                    self._relay(self.node.peers[member + 1], payload.body)
        elif self._reader.open(payload.body, ORDER_SIZE):
            if self._reader.text[0] == REVOKE:
                shut_out(self.node, bytes(self._reader.text[1:]))
        else:
            self.node.switchboard.count_rejection()

    def _relay(self, member: "Peer", order: bytearray) -> None:
        """Only the addressee can check an order, so a head passes on one a second, after a burst.

        A flood would crowd out its beacons, and the host could pick the members that it fuses.
        """
        crowded = member.pacer and member.pacer.waiting >= _QUEUED_BEFORE_ORDER
        if self._relayed_s < self.node.uptime_s and not crowded:
            self._relayed_s = max(self._relayed_s, self.node.uptime_s - self._burst) + 1
            member.send(ORDER, order, ORDER_SIZE)
