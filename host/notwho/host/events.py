"""What the host tells the world. Times are seconds since 1970, by the wall clock."""

from dataclasses import dataclass
from typing import Any, NamedTuple

UNKNOWN = "unknown"

Json = dict[str, Any]


class Detection(NamedTuple):
    """One window's result. `label` is this window's alone; `state` is the smoothed one."""

    site: str
    time: float
    window: int
    label: str
    state: str
    missing: tuple[str, ...]
    model: str
    values: tuple[float, ...]  # what reached the host, NaN where dropped or missing


class StateChange(NamedTuple):
    site: str
    time: float
    state: str


class NodeReport(NamedTuple):
    """A node came online, fell silent or described its health."""

    site: str
    time: float
    node: str
    status: str
    health: Json


@dataclass(slots=True)
class Alarm:
    """An event that a node reported. `id` is the same in every repeat of it."""

    site: str
    time: float
    node: str
    id: str
    details: Json
    verdict: bool | None = None
    stored: bool = False

    def describe(self) -> Json:
        return {
            "site": self.site,
            "time": self.time,
            "node": self.node,
            "id": self.id,
            "details": self.details,
            "verdict": self.verdict,
            "stored": self.stored,
        }


Event = Detection | StateChange | NodeReport | Alarm
