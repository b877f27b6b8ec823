"""The topics and payloads of a site, with Home Assistant's discovery messages."""

import json
import re

from ..events import UNKNOWN, Alarm, Json

DISCOVERY_PREFIX = "homeassistant"
BIRTH_TOPIC = f"{DISCOVERY_PREFIX}/status"

# Home Assistant shows the payload "None" as unknown, and refuses "unknown" among the options.
_STATE_TEMPLATE = f"{{{{ 'None' if value_json.state == '{UNKNOWN}' else value_json.state }}}}"


def topic_level(name: str) -> str:
    """A name in the characters that discovery allows. Different names stay different."""
    return re.sub(r"[^A-Za-z0-9_]", lambda match: f"-{ord(match[0]):x}-", name)


def alarm_message(prefix: str, alarm: Alarm) -> tuple[str, str]:
    payload = {"event_type": "alarm", **alarm.describe()}
    return f"{prefix}/{alarm.site}/alarm", json.dumps(payload)


def retained_messages(prefix: str, host_topic: str, site: Json) -> dict[str, str]:
    """Everything that the broker should hold for a site, discovery first."""
    base = f"{prefix}/{site['id']}"
    state_topic = f"{base}/state"
    entities: dict[tuple[str, str], Json] = {
        ("sensor", "state"): {
            "name": site["public"],
            "state_topic": state_topic,
            "value_template": _STATE_TEMPLATE,
            "device_class": "enum",
            "options": [name for name in site["classes"] if name != UNKNOWN],
        }
    }
    state = {key: site[key] for key in ("name", "state", "since", "open_alarms")}
    states = {state_topic: json.dumps(state)}
    if site["raises_alarms"]:
        entities["event", "alarm"] = {
            "name": "Alarm",
            "state_topic": f"{base}/alarm",
            "event_types": ["alarm"],
        }
        # An event is lost on a Home Assistant that is down; this count is not.
        entities["sensor", "open_alarms"] = {
            "name": "Open alarms",
            "state_topic": state_topic,
            "value_template": "{{ value_json.open_alarms }}",
            "state_class": "measurement",
        }
    for node in site["nodes"]:
        level = topic_level(node["name"])
        states[f"{base}/nodes/{level}"] = "online" if node["status"] == "online" else "offline"
        entities["binary_sensor", f"node_{level}"] = {
            "name": node["name"],
            "state_topic": f"{base}/nodes/{level}",
            "payload_on": "online",
            "payload_off": "offline",
            "device_class": "connectivity",
            "entity_category": "diagnostic",
        }
    device = f"notwho_{site['id']}"
    shared = {
        "availability_topic": host_topic,
        "qos": 1,
        "origin": {"name": "notwho"},
        "device": {"identifiers": [device], "name": site["name"], "manufacturer": "notwho"},
    }
    return {
        f"{DISCOVERY_PREFIX}/{component}/{device}/{name}/config": json.dumps(
            {**entity, **shared, "unique_id": f"{device}_{name}"}
        )
        for (component, name), entity in entities.items()
    } | states
