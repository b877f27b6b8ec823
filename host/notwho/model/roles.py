"""The part of a node's configuration that its filtered or event role reads."""

from typing import Any

from notwho.node.primal.message import SENSOR, VALUE

from . import messages
from .schema import Model


def role_config(model: Model, name: str) -> dict[str, Any] | None:
    """None for a node that sends plain codes."""
    if model.fields is None or name not in model.fields.nodes:
        return None
    chosen = model.fields.nodes[name]
    config = {
        **chosen.model_dump(include={"location", "sensor", "never", "bonus"}),
        "role": "filtered",
        "node": chosen.number,
        "costs": list(chosen.costs),
        "edges": list(chosen.edges),
        "host": chosen.host.tolist(),
        "neighbours": chosen.neighbours.tolist(),
        "value_bytes": messages.value_bytes(model, model.node(name)),
        "learn": model.fields.learn,
        "interval_ms": model.link.interval_ms if model.link else 0,
    }
    if events := model.events:
        config |= {
            **events.agent_settings(name),
            "role": "events" if messages.raises_alarms(model) else "readings",
            "asks": [model.neighbours(name).index(other) for other in events.nodes[name].asks],
            "needs": model.fields.neighbour_needs & (VALUE | SENSOR),  # all that a vote uses
            "window": model.window,
        }
    return config
