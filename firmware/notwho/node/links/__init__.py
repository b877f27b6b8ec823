"""The ways in which frames travel. Only those that the node's config names are loaded."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..platform.system import Readiness
    from .base import Link

_BURST = 8  # frames that a parent may send at once, in an update


def open_links(config: "dict[str, Any]", readiness: "Readiness") -> "dict[str, Link]":
    links: dict[str, Link] = {}
    wifi = None
    if config["wifi"]:
        from .wifi import open_wifi

        wifi = open_wifi(config["wifi"])
    for kind in config["links"]:
        if kind == "udp":
            from .udp import Udp

            peers = [config["parent"]] + config["members"] + config["neighbours"]
            peers = [peer for peer in peers if peer["link"] == kind]
            links[kind] = Udp(config["bind"], peers, wifi, readiness)
        elif kind == "espnow":
            from .radio import EspNow

            parent = config["parent"]
            sought = parent["link_id"] if parent["link"] == kind and not wifi else ""
            peers = len(config["members"]) + len(config["neighbours"])
            frames = _BURST if parent["link"] == kind else peers + 1
            links[kind] = EspNow(sought, frames, wifi, readiness)
        else:
            from .serial import open_console, open_uart

            uart = config["board"]["uart"]
            links[kind] = open_uart(uart, readiness) if kind == "uart" else open_console(readiness)
    return links
