"""Whether a project can raise alarms, and whether its recordings can show how well."""

import math
from collections.abc import Mapping

from notwho.common.errors import NotwhoError

from ..project.schema import Project
from ..send_check import who_decides_problem

# The rule of three: no failure in n tries puts the rate under 3/n, with 95% confidence.
_THREE = 3
_FEWEST_EVENTS = 30  # show that nine in ten are caught


def check_alarms(project: Project, method: str) -> None:
    """Refuse, before any long training, a project whose alarms no node could raise."""
    if project.alarms and (problem := _problem(project, project.alarms.classes, method)):
        raise NotwhoError(f"{project.path}: [alarms] {problem}.")


def _problem(project: Project, classes: tuple[str, ...], method: str) -> str | None:
    if project.events:
        return "needs a trained class, and [events] raises alarms of its own. Remove one of them"
    if problem := who_decides_problem(project, method):
        return problem
    if project.mnpt.smoothing > 1 or project.mnpt.hold:
        return "would lose short events to mnpt.smoothing and mnpt.hold. Remove those"
    for name in classes:
        if any(name in group for group in project.mnpt.merge):
            return f"tells the host of {name!r}, which mnpt.merge would hide. Take it out there"
        if name in project.data.ignore:
            return f"needs windows of {name!r}. Take it out of data.ignore"
    return None


def shortfalls(events: Mapping[str, int], hours: float, false_per_hour: float) -> list[str]:
    """What so many events of each class, in so many hours, are too few to show."""
    found = [
        f"{count} event{'s' * (count != 1)} of {name!r} cannot show that nine in ten are caught: "
        f"at least {_FEWEST_EVENTS} are needed"
        for name, count in events.items()
        if count < _FEWEST_EVENTS
    ]
    if hours < (needed := _THREE / false_per_hour):
        needed = math.ceil(10 * needed - 1e-9) / 10
        found.append(
            f"{math.floor(100 * hours) / 100:g} hours cannot show that false alarms stay within "
            f"{false_per_hour:g} an hour: at least {needed:g} hours are needed"
        )
    return found
