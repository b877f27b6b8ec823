"""How each node of a site is doing. A head's members are known only by the head's word."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from notwho.model.site import SiteNode
from notwho.node.wire import layout
from notwho.node.wire.format import HEALTH_INTERVAL_MS
from notwho.node.wire.payloads import Health

from ..events import Json, NodeReport
from .link import Link
from .output import Output

ONLINE = "online"
_REPORT_SECONDS = 600.0  # unchanged health is stored this often
_WORD_SECONDS = 3.5 * HEALTH_INTERVAL_MS / 1000  # as long as a head waits for a member
_NOTES = {
    layout.FAULTY_SENSOR: "its sensor fails",
    layout.FAILED_SELF_TEST: "it failed its self-test",
    layout.WATCHDOG_RESET: "restarted by its watchdog",
    layout.OTHER_MODEL: "its head runs another model",
}


@dataclass(slots=True)
class _Entry:
    node: SiteNode
    link: Link | None = None  # its own, or that of the sender which reports on it
    status: str = "offline"
    flags: int = 0
    model: bytes = b""
    health: Json = field(default_factory=dict)
    heard: float = -math.inf
    in_doubt: bool = False  # its head has been away or has rebooted, and has no news of it yet
    reported: float = math.inf


class Roster:
    def __init__(self, site: str, output: Output) -> None:
        self._site = site
        self._output = output
        self._entries: dict[str, _Entry] = {}  # by link id

    def configure(self, nodes: Sequence[SiteNode], links: dict[str, Link]) -> None:
        self._entries = {n.link_id: self._entries.get(n.link_id) or _Entry(n) for n in nodes}
        for node in nodes:
            entry = self._entries[node.link_id]
            entry.node = node
            relay = entry.link if entry.link in links.values() else None
            entry.link = links.get(node.name, relay)

    def take_health(self, link: Link, records: Sequence[Health]) -> None:
        for record in records:
            entry = self._entries.get(record.link_id.hex())
            if entry is None or (entry.node.key and entry.link is not link):
                continue  # one sender cannot speak for another
            entry.link = link
            entry.in_doubt = record.flags == layout.SILENT and not any(record.model)
            if entry.in_doubt:  # a head boots with blank records
                continue
            if (entry.flags, entry.health.get("boots")) != (record.flags, record.boots):
                entry.reported = -math.inf
            entry.flags, entry.model = record.flags, record.model
            entry.health = {
                name: getattr(record, name)
                for name in ("uptime_s", "boots", "drops", "rejected", "faults")
            }
            if not record.flags & layout.SILENT:
                entry.heard = self._output.now

    def update(self) -> None:
        output = self._output
        for entry in self._entries.values():
            if entry.link and not entry.link.online:
                entry.in_doubt = True
            status = _status(entry, output.now)
            if status != entry.status or output.now - entry.reported > _REPORT_SECONDS:
                entry.status = status
                entry.reported = math.inf if status in ("offline", "revoked") else output.now
                output.events.append(
                    NodeReport(self._site, output.wall, entry.node.name, status, entry.health)
                )

    def describe(self) -> list[Json]:
        return [self._describe(entry) for entry in self._entries.values()]

    def _describe(self, entry: _Entry) -> Json:
        link, own = entry.link, entry.node.key is not None
        heard = link.heard if link and own else entry.heard
        model = link.identity if link and own else entry.model
        notes = [note for flag, note in _NOTES.items() if entry.flags & flag]
        route = None
        if link and link.port:
            route = link.port.kind if own else f"through {link.name}"
            if own and model and model != link.site.current.fuser.identity:
                notes.append("on an earlier model" if link.place is not None else "flash it again")
            if entry.node.revoked and not entry.flags & layout.REVOKED:
                notes.append("its head has not confirmed the order")
        ago = self._output.now - heard
        return {
            "name": entry.node.name,
            "status": entry.status,
            "link": route,
            "last_seen": round(self._output.wall - ago) if ago < math.inf else None,
            "model": model.hex() or None,
            "note": "; ".join(notes),
            "health": entry.health,
        }


def _status(entry: _Entry, now: float) -> str:
    link, own = entry.link, entry.node.key is not None
    if entry.node.revoked:
        return "revoked"
    if link is None or not link.online or entry.flags & (layout.SILENT | layout.REVOKED):
        return "offline"
    if not own and entry.in_doubt and now - entry.heard > _WORD_SECONDS:
        return "offline"
    if entry.flags & layout.OTHER_MODEL or (own and link.identity and link.place is None):
        return "wrong model"
    if entry.flags & (layout.FAULTY_SENSOR | layout.FAILED_SELF_TEST) or (own and link.faulty):
        return "fault"
    return ONLINE
