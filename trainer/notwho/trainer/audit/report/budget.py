"""Whether an audit stays within a budget for the leak, for `--max-leak`."""

from typing import NamedTuple

from ..verdict import duration, is_masked
from .document import Json

OVER_BUDGET, CANNOT_TELL = 1, 3


class Failure(NamedTuple):
    status: int
    reason: str


def check_budget(
    report: Json, max_leak: float, watch_seconds: float | None = None
) -> Failure | None:
    """Counts both protocols, on windows and runs, and on any longer watch up to `watch_seconds`."""
    horizon = report["run_seconds"] if watch_seconds is None else watch_seconds
    horizon = max(horizon, report["window_seconds"])
    counted = [
        (name, found)
        for name, label in report["private"].items()
        for found in label["attacks"]
        if found["seconds"] <= horizon
        and (watch_seconds is not None or found["windows"] in (1, report["run_windows"]))
    ]
    if counted:
        name, found = max(counted, key=lambda pair: pair[1]["leak"])
        if found["leak"] > max_leak:
            return Failure(
                OVER_BUDGET,
                f"the leak of {name} is {found['leak']:+.3f} after {duration(found['seconds'])} "
                f"(on {found['protocol']}), above the limit of {max_leak:g}",
            )
    if not report["private"]:
        return Failure(CANNOT_TELL, "cannot tell, as the project has no private label")
    for name, label in report["private"].items():
        if label["doubt"]:
            return Failure(CANNOT_TELL, f"cannot tell for {name}, as {label['doubt']}")
        if watch_seconds is not None and (gap := _unmeasured(label["attacks"], horizon, max_leak)):
            return Failure(CANNOT_TELL, f"cannot tell for {name} {gap}")
    return None


def _unmeasured(attacks: list[Json], horizon: float, max_leak: float) -> str | None:
    """Lengths lie a factor of four apart, so only the next one up can vouch for the horizon."""
    last = max(found["seconds"] for found in attacks if found["seconds"] <= horizon)
    beyond = f"beyond {duration(last)} of watching"
    longer = [found for found in attacks if found["seconds"] >= horizon]
    if not longer:
        return beyond
    found = min(longer, key=lambda found: (found["seconds"], -found["leak"]))
    for one in attacks:
        if one["seconds"] <= found["seconds"] and is_masked(
            one["attack"], one["floor"], one["explained"], max_leak
        ):
            tests = f"{one['tests']:.0f} tests"
            return f"after {duration(one['seconds'])}: {tests} are too few to tell a leak from luck"
    if found["leak"] > max_leak:
        return f"{beyond}: after {duration(found['seconds'])} the leak is {found['leak']:+.3f}"
    return None
