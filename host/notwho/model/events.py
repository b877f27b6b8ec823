"""A model's event detectors, and their twin.

The detectors have state and run one reading at a time, so the twin and the host's central
detector use the firmware's own code.
"""

import secrets
from collections import OrderedDict
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from notwho.node.primal.agent import Agent
from notwho.node.primal.alarms import CAPACITY, ID_BYTES
from notwho.node.primal.message import FRESH, RAISED

from . import messages
from .alarms import Alarm, describe
from .fields import fields_of
from .frontend import COUNT_LIMIT
from .parts import Integers, Part

if TYPE_CHECKING:
    from .schema import Model

NORMAL, EVENT = 0, 1  # the classes of an event model
MAX_NEIGHBOURS = 8  # each takes a link's keys and buffers in a board's memory

Organisation = Literal["centralised", "decentralised", "distributed"]


class Watch(Part):
    band: tuple[Annotated[int, Field(ge=1, le=COUNT_LIMIT)], ...]  # for each channel, in counts
    asks: tuple[str, ...] = ()


class Events(Part):
    """`unsure` is in 64ths of a band and `bound` in 16ths; times without a unit are windows."""

    organisation: Organisation
    nodes: dict[str, Watch]
    criterion: Literal["a", "o", "c"]
    multiplier: int = Field(ge=1, le=16)
    widest: int = Field(ge=1, le=16)
    memory: int = Field(ge=2, le=256)
    unsure: int = Field(ge=0, le=64)
    bound: int = Field(ge=0, le=128)
    warm_up: int = Field(ge=1, lt=1 << 30)
    restart_after: int = Field(ge=1, lt=1 << 30)
    vote_ms: int = Field(ge=1, le=1 << 20)
    quiet_every: int = Field(ge=1, lt=1 << 30)

    def check(self, model: "Model") -> None:
        if model.fields is None or list(self.nodes) != [node.name for node in model.senders]:
            raise ValueError("every event node needs a detector and a field filter")
        for node in model.nodes:
            if node.sends_to or not 0 < len(node.channels) == len(self.nodes[node.name].band):
                raise ValueError(f"event node {node.name} needs a band for each channel")
            if not set(self.nodes[node.name].asks) <= set(self.nodes) - {node.name}:
                raise ValueError(f"node {node.name} asks an unknown neighbour")

    def agent_settings(self, name: str) -> dict[str, Any]:
        shared = self.model_dump(exclude={"organisation", "nodes"})
        return {**shared, "band": list(self.nodes[name].band)}


def events_of(model: "Model") -> Events:
    if model.events is None:
        raise ValueError("the model detects no events")
    return model.events


def run(
    model: "Model", readings: Mapping[str, Integers], silent: Collection[str] = ()
) -> dict[str, NDArray[np.float64]]:
    """What each node that is heard sends the host in one stretch, with no loss or feedback."""
    events, filters = events_of(model), fields_of(model).nodes
    nodes = [node for node in model.nodes if node.name not in silent]
    rows = {}
    if events.organisation != "centralised":
        totals, kinds = _vote(model, {node.name: readings[node.name].tolist() for node in nodes})
    for node in nodes:
        chosen, values = filters[node.name], readings[node.name]
        if events.organisation == "centralised":
            masks = np.full(len(values), chosen.host_masks()[0])
            masks[:1] |= FRESH
            kind = np.zeros(len(values), np.int64)
        else:
            total, kind = (
                np.array(totals[node.name], np.int64),
                np.array(kinds[node.name], np.int64),
            )
            masks = np.where(total > 0, chosen.host_masks()[chosen.state(total)] | RAISED, 0)
        rows[node.name] = messages.rows(model, node, masks, values, kind)
    return rows


def _vote(
    model: "Model", readings: Mapping[str, list[list[int]]]
) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
    """For each node and window: the sum of the votes, and the type of event."""
    events = events_of(model)
    agents = {name: Agent(events.agent_settings(name)) for name in readings}
    totals: dict[str, list[int]] = {name: [] for name in agents}
    kinds: dict[str, list[int]] = {name: [] for name in agents}
    for window in zip(*readings.values(), strict=True):
        asking = [a.observe(reading) for a, reading in zip(agents.values(), window, strict=True)]
        for (name, agent), asks in zip(agents.items(), asking, strict=True):
            for other in events.nodes[name].asks if asks else ():
                if other in agents:
                    agent.hear(agents[other].vote(agent.reading))
            totals[name].append(agent.total)
            kinds[name].append(agent.kind)
    return totals, kinds


class Centre:
    """The one agent of a centralised site. It is given every window's row, in order."""

    def __init__(self, model: "Model") -> None:
        self._model = model
        self._agents = {n.name: Agent(events_of(model).agent_settings(n.name)) for n in model.nodes}
        self._next_id = secrets.randbits(8 * ID_BYTES - 1)
        self._unjudged: OrderedDict[int, tuple[Agent, list[int]]] = OrderedDict()

    def step(self, values: NDArray[np.float64]) -> list[Alarm]:
        model, alarms = self._model, []
        for node, row in zip(model.nodes, messages.split(model, values), strict=True):
            counts = row[messages.value_at(model)]
            if np.isnan(counts[0]):
                continue
            agent, reading = self._agents[node.name], counts.astype(np.int64).tolist()
            if int(row[messages.mask_at(model)]) & FRESH:
                agent.restart()
            agent.observe(reading)
            if agent.is_event():
                row = row.copy()
                row[messages.EVENT_AT] = agent.kind
                alarms.append(describe(model, node, self._next_id, row))
                self._unjudged[self._next_id] = agent, reading
                self._next_id += 1
                if len(self._unjudged) > CAPACITY * len(model.nodes):
                    self._unjudged.popitem(last=False)
        return alarms

    def feedback(self, alarm_id: int, true: bool) -> None:
        if (found := self._unjudged.pop(alarm_id, None)) and not true:
            agent, reading = found
            agent.detector.excuse(reading)
