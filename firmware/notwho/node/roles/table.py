"""Each sender's role, by its class's path. A node loads only its own."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

ROLES = {
    "codes": "roles.codes.Precoding",
    "fields": "roles.fields.Filtered",
    "events": "roles.events.Events",
    "readings": "roles.readings.Readings",
    "alarming_codes": "roles.reporting.Reporting",
    "alarms": "roles.reporting.Reporting",
    "changes": "roles.changes.Changes",
    "summary": "roles.summary.Summary",
    "crowd": "roles.crowd.Crowd",
}


def role_path(config: "dict[str, Any]") -> str:
    return ROLES[config["role"]["role"] if config["role"] else "codes"]
