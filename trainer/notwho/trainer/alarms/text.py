"""The alarms' report in words, and its curve in characters."""

from typing import Any

_BAR = 40  # characters for every event caught
_ROWS = 9


def alarm_lines(report: dict[str, Any]) -> list[str]:
    who = f" of {report['people']} people" if report["people"] else ""
    lines = [f"Alarms on held-out recordings{who}: {_outcome(report)}."]
    if len(report["classes"]) > 1:
        lines += [f"Of {name}: {_outcome(one)}." for name, one in report["classes"].items()]
    if report["delay_s"] is not None:
        low, high = report["delay_interval"]
        lines.append(
            f"The median delay after an event's end was {report['delay_s']:.1f} s "
            f"({low:.1f} to {high:.1f}), and the longest {report['longest_delay_s']:.1f} s, "
            f"of {report['within_s']:g} s allowed."
        )
    if report["validation"]:
        lines.append(validation_line(report["validation"], report["persistence"]))
    return [*lines, "Intervals are of 95%.", *report["notes"]]


def validation_line(figures: dict[str, Any], persistence: int) -> str:
    return (
        f"Training chose a threshold of {figures['threshold']:+.2f} (log-odds) and a persistence "
        f"of {persistence}, leaving out each of {figures['groups']} {figures['unit']} in turn: "
        f"{_outcome(figures)}."
    )


def _outcome(figures: dict[str, Any]) -> str:
    caught = "no event to catch"
    if figures["events"]:
        low, high = figures["caught_interval"]
        caught = (
            f"caught {figures['caught']} of {figures['events']} events, "
            f"{figures['caught_share']:.3f} ({low:.3f} to {high:.3f})"
        )
    low, high = figures["false_interval"]
    return (
        f"{caught}; {figures['false']} false in {figures['hours']:.2f} hours, "
        f"{figures['false_per_hour']:.2f} an hour ({low:.2f} to {high:.2f})"
    )


def curve_lines(report: dict[str, Any]) -> list[str]:
    """Events caught against false alarms, at the model's threshold and at others around it."""
    if not report["events"]:
        return []
    lines = ["Threshold  False an hour  Events caught"]
    for point in report["curve"][:: -(len(report["curve"]) // (_ROWS - 1))]:
        share, name = (
            point["caught_share"],
            f"{point['offset']:+g}" if point["offset"] else "chosen",
        )
        bar = "#" * round(_BAR * share)
        lines.append(f"{name:>9}  {point['false_per_hour']:13.2f}  {share:.3f} |{bar:{_BAR}}|")
    return lines
