"""Joins separately trained precoders into a network that starts out adding their log-scores."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .examples import Examples
from .layers import Dense, Floats, one_hot
from .network import SPAN, Network, Unit, send, span_of

DEFAULT_BITS = 8
_MOST_SCORES = 32  # with more classes than this, a member sends a projection of its scores
_FREE_UNITS = 16  # of a head, for what adding cannot express
_LIFT = 6.0  # keeps a mean score on the straight part of a ReLU
_VOTE = 4.0  # the log-score of one decision
_FIT_ROWS = 4096


class Place(NamedTuple):
    """A node's place in the project."""

    name: str
    sends_to: str | None = None
    precoder: str | None = None
    code_size: int | None = None
    code_bits: int | None = None


def sharing(places: Sequence[Place]) -> list[list[str]]:
    """The nodes, gathered by the precoder that they share."""
    groups: dict[tuple[bool, str], list[str]] = {}
    for place in places:
        key = place.precoder is None, place.precoder or place.name
        groups.setdefault(key, []).append(place.name)
    return list(groups.values())


def wire(
    places: Sequence[Place],
    precoders: Mapping[str, list[Dense]],
    examples: Examples,
    random: np.random.Generator,
) -> Network:
    classes = examples.classes
    sample = examples.select(random.permutation(len(examples))[:_FIT_ROWS])
    shared: dict[tuple[int, int, int], Unit] = {}

    def make(place: Place) -> Unit:
        members = [make(member) for member in places if member.sends_to == place.name]
        chosen = place.code_size is not None or place.code_bits is not None
        bits = (place.code_bits or DEFAULT_BITS) if chosen or place.sends_to else None
        unit = Unit(place.name, precoders.get(place.name, []), members, bits)
        if members:
            unit.fusion = _fusion(unit, classes, random)
        if bits and (chosen or classes > _MOST_SCORES):
            size = place.code_size or min(classes, _MOST_SCORES)
            alike = shared.setdefault((id(unit.fusion or unit.own), size, bits), unit)
            if alike is unit:
                _project(unit, _codebook(classes, size, bits, random), sample)
            unit.projection, unit.decider = alike.projection, alike.decider
        return unit

    reporters = [make(place) for place in places if place.sends_to is None]
    weights, bias = _added([(_reading(unit, classes), unit.sensors**0.5) for unit in reporters])
    return Network(reporters, [Dense(weights, bias)])


def _reading(unit: Unit, classes: int) -> Dense:
    """Class scores from a node's code, as its receiver sees that code."""
    if unit.decider:
        return unit.decider[0]
    return Dense(np.eye(classes) * (_VOTE if unit.bits is None else 1), np.zeros(classes))


def _added(readings: Sequence[tuple[Dense, float]]) -> tuple[Floats, Floats]:
    """A weighted sum of scores. A source's flag takes its bias away when it is missing."""
    blocks = [share * np.vstack([layer.weights, -layer.bias]) for layer, share in readings]
    return np.vstack(blocks), np.sum([share * layer.bias for layer, share in readings], axis=0)


def _fusion(head: Unit, classes: int, random: np.random.Generator) -> list[Dense]:
    """The mean of its sensors' scores, beside hidden units that as yet have no say."""
    own = [(Dense(np.eye(classes), np.zeros(classes)), 1.0)] if head.own else []
    readings = own + [(_reading(member, classes), member.sensors) for member in head.members]
    weights, bias = _added([(layer, count / head.sensors) for layer, count in readings])
    free = random.normal(size=(len(weights), _FREE_UNITS)) / np.sqrt(len(weights)) / 2
    hidden = Dense(np.hstack([weights, free]), np.append(bias + _LIFT, [0] * _FREE_UNITS), "relu")
    return [hidden, Dense(np.eye(classes + _FREE_UNITS, classes), np.full(classes, -_LIFT))]


def _codebook(classes: int, size: int, bits: int, random: np.random.Generator) -> Floats:
    """A point for each class, far apart on the coarsest grid that has room for them all."""
    levels = int(np.clip(np.ceil(classes ** (1 / size) - 1e-9), 2, 1 << bits))
    grid = random.choice(np.linspace(-1, 1, levels), (64 * classes, size))
    chosen, distance = [], np.full(len(grid), np.inf)
    for _ in range(classes):
        chosen.append(grid[distance.argmax()])
        distance = np.minimum(distance, np.sum((grid - chosen[-1]) ** 2, axis=1))
    return np.asarray(SPAN * np.array(chosen))


def _project(unit: Unit, codebook: Floats, sample: Examples) -> None:
    """Aim the unit's scores at their class's point, and read a code as the nearest point."""
    plain = Unit(unit.name, unit.own, unit.members, DEFAULT_BITS, unit.fusion)
    scores = send(plain, sample.features).values * span_of(plain)
    inputs = np.column_stack([scores, np.ones(len(scores))])
    wanted = one_hot(sample.public, sample.classes) @ codebook
    ridge = 1e-2 * len(inputs) * np.eye(inputs.shape[1])
    solution = np.linalg.solve(inputs.T @ inputs + ridge, inputs.T @ wanted)
    unit.projection = [Dense(solution[:-1], solution[-1])]

    lengths = np.sum(codebook**2, axis=1)
    sharpness = _VOTE / lengths.mean()
    unit.decider = [Dense(sharpness * codebook.T, -sharpness * (lengths - lengths.mean()) / 2)]
