"""Whether an audit stays within a budget for the leak, for `--max-leak`."""

from typing import NamedTuple

from .document import Json
from .verdict import duration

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
        longest = max(found["seconds"] for found in label["attacks"])
        if watch_seconds is not None and longest < watch_seconds:
            return Failure(
                CANNOT_TELL, f"cannot tell for {name} beyond {duration(longest)} of watching"
            )
    return None
