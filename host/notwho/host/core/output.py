"""Where the core leaves its results, for the rim to act on."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from ..events import Alarm, Event

if TYPE_CHECKING:
    from .link import Link


class Port(Protocol):
    """A socket or a serial line. The core only hands it back with a reply."""

    kind: str

    def send(self, frame: bytes, address: Any) -> None: ...


class Held(NamedTuple):
    """A one-way link's payload, which must wait until the replay state has been stored."""

    link: "Link"
    kind: int
    payload: bytes
    fresh: bool


@dataclass(slots=True)
class Output:
    now: float  # by the monotonic clock, which times everything
    wall: float  # only ever written into events
    replies: list[tuple[Port, Any, bytes]] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    unstored: list[Alarm] = field(default_factory=list)
    held: list[Held] = field(default_factory=list)
    verdicts_sent: list[Alarm] = field(default_factory=list)
