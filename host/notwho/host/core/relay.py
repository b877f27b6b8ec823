"""Passes on to a site's nodes what the laptop has sealed for them. The host cannot read it."""

from collections.abc import Sequence

from notwho.model.site import Order, SiteNode
from notwho.node.wire.format import ORDER

from ..events import Json
from .contents import Contents
from .link import Link
from .output import Output
from .updates import Updates

_ORDER_SECONDS = 60.0


class Relay:
    def __init__(self, output: Output) -> None:
        self._output = output
        self._orders: Sequence[Order] = ()
        self._orders_due: dict[str, float] = {}  # by link
        self._updates = Updates()

    def configure(self, contents: Contents) -> None:
        self._orders = contents.site.orders
        self._orders_due.clear()
        self._updates.configure(contents.site, contents.updates)

    def greet(self, link: Link) -> None:
        """The node has new keys, or has just switched its radio on."""
        self._orders_due.pop(link.name, None)
        self._updates.greet(link)

    def attend(self, link: Link) -> None:
        """Send what is due, to a node that is listening."""
        now = self._output.now
        if self._orders and now >= self._orders_due.get(link.name, now):
            self._orders_due[link.name] = now + _ORDER_SECONDS
            for order in self._orders:
                if order.via == link.name:
                    link.send(ORDER, bytes.fromhex(order.sealed))
        self._updates.attend(link, now)

    def take(self, link: Link, kind: int, payload: bytes) -> str:
        """A payload that is no reader's, from a node on any model. Gives the frame's outcome."""
        return self._updates.take(link, kind, payload, self._output.now)

    def describe(self, node: SiteNode) -> Json:
        """More keys for a node's description."""
        return self._updates.describe(node.name)
