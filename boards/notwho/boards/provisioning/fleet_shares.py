"""What a sender gives each wearer from the fleet as a whole, such as a crowd's pair keys."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from notwho.common.errors import NotwhoError, NotwhoWarning
from notwho.model.schema import Model
from notwho.model.senders.table import sender_of
from notwho.model.sending import MAX_WEARERS
from notwho.node.crowd.layout import KEYS_FILE

from .crowd_keys import crowd_name, pair_keys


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


def _crowd(model: Model, membership: Membership | None) -> Share:
    if membership is None:
        raise NotwhoError(
            'this model has send.mode = "crowd", and the fleet is the crowd. Give --wearers N.'
        )
    number, secret, generations = membership.number, membership.secret, membership.generations
    if len(generations) > MAX_WEARERS:
        raise NotwhoError(
            f"a crowd has at most {MAX_WEARERS} wearers, and this fleet has {len(generations)}. "
            "Make several fleets."
        )
    if model.send and len(generations) < (model.send.min_wearers or 0):
        warnings.warn(
            f"the fleet has {len(generations)} wearers, and gives no totals with fewer than "
            f"{model.send.min_wearers}. Add wearers.",
            NotwhoWarning,
            stacklevel=2,
        )
    if number not in generations:  # it was revoked
        return Share()
    config = {
        "crowd": crowd_name(secret, generations).hex(),
        "place": sorted(generations).index(number),
        "wearers": len(generations),
    }
    return Share(config, {KEYS_FILE: pair_keys(secret, generations, number)})


# By the sender's name. Outside a fleet there is no membership, which a sender may refuse.
_BY_SENDER: dict[str, Callable[[Model, Membership | None], Share]] = {"crowd": _crowd}


def has_shares(model: Model) -> bool:
    return sender_of(model).name in _BY_SENDER


def share_of(model: Model, membership: Membership | None) -> Share:
    return _BY_SENDER[sender_of(model).name](model, membership) if has_shares(model) else Share()
