"""Each sender's role, by its class's path. A node loads only its own."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

ROLES = {
    "codes": "roles.codes.Precoding",
    "fields": "roles.fields.Filtered",
    "events": "roles.events.Events",
    "readings": "roles.readings.Readings",
}


def role_path(config: "dict[str, Any]") -> str:
    return ROLES[config["role"]["role"] if config["role"] else "codes"]
