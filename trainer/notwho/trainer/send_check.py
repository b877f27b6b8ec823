"""Whether a project can serve its `[send] mode`, found out before any long training."""

from notwho.common.errors import NotwhoError
from notwho.model.sending import period_problem

from .project.schema import Project


def check_send(project: Project, method: str) -> None:
    if project.alarms and project.fields:
        raise NotwhoError(
            f"{project.path}: fields: an alarm names its node, class and time, whatever [fields] "
            "would keep back. Remove [fields]; to send less, choose a [send] mode."
        )
    if (send := project.send.for_model()) is None:
        return
    if problem := period_problem(send, project.data.rate_hz, project.data.hop):
        raise NotwhoError(f"{project.path}: {problem}.")
    problem = _layout_problem(project, method)
    if not problem and send.mode == "alarms" and not project.alarms:
        problem = "would send nothing, as no class raises one. Add [alarms] with its classes"
    if problem:
        raise NotwhoError(
            f'{project.path}: send.mode: "{send.mode}" {problem}, or choose mode = "windows".'
        )


def who_decides_problem(project: Project, method: str) -> str | None:
    """Why no single node would make the decisions, with the remedy."""
    first, *others = project.members(None)
    if others:
        return (
            f"needs one node that decides, but {1 + len(others)} send to the host. "
            f'Give the others sends_to = "{first}"'
        )
    if method != "mnpt":
        return f"needs a node that decides, but by {method} the host does. Train with --method mnpt"
    return None


def _layout_problem(project: Project, method: str) -> str | None:
    if project.events:
        return "needs a trained class, and [events] sends little already. Remove [events]"
    if problem := who_decides_problem(project, method):
        return problem
    (first,) = project.members(None)
    if project.nodes[first].code_size or project.nodes[first].code_bits:
        return f"needs a node that decides. Remove code_size and code_bits from nodes.{first}"
    if project.fields:
        return "sends no message for each window, which is what [fields] filters. Remove [fields]"
    if project.link and project.link.pad:
        return "keeps the radio off, and the padding of [link] keeps it on. Remove [link]"
    return None
