"""The part of a node's configuration that its filtered or event role reads."""

from typing import Any

from . import messages
from .schema import Model


def role_config(model: Model, name: str) -> dict[str, Any] | None:
    """None for a node that sends plain codes."""
    if model.fields is None or name not in model.fields.nodes:
        return None
    chosen = model.fields.nodes[name]
    config = {
        **chosen.model_dump(include={"location", "sensor", "never", "bonus"}),
        "role": "events" if model.events else "filtered",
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
            "centralised": not messages.raises_alarms(model),
            "asks": list(events.nodes[name].asks),
            "needs": model.fields.neighbour_needs,
            "window": model.window,
            "vote_ms": events.vote_ms,
            "quiet_every": events.quiet_every,
        }
    return config
