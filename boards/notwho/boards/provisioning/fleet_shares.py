"""What a sender gives each wearer from the fleet as a whole, such as a crowd's pair keys."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from notwho.model.schema import Model
from notwho.model.senders.table import sender_of


@dataclass(frozen=True)
class Membership:
    """A wearer's place in a fleet.

    `generations` has each present wearer's number. A generation rises when that wearer's node is
    renewed, or goes onto a board without its stored state: keys made from it must then differ.
    """

    number: int
    secret: bytes = field(repr=False)
    generations: Mapping[int, int]


@dataclass(frozen=True)
class Share:
    """Added to the `config.json` and to the folder of a wearer's reporter."""

    config: Mapping[str, Any] = field(default_factory=dict)
    files: Mapping[str, bytes] = field(default_factory=dict, repr=False)


# By the sender's name. Outside a fleet there is no membership, which a sender may refuse.
_BY_SENDER: dict[str, Callable[[Model, Membership | None], Share]] = {}


def has_shares(model: Model) -> bool:
    return sender_of(model).name in _BY_SENDER


def share_of(model: Model, membership: Membership | None) -> Share:
    return _BY_SENDER[sender_of(model).name](model, membership) if has_shares(model) else Share()
