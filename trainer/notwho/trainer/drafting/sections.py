"""The sections of a drafted project, each with a word on what was guessed."""

import statistics
from collections import Counter
from typing import Any

from ..project.data import ReadingRules
from ..recordings.cells import key
from ..recordings.timing.clock import FASTEST_GUESS
from .channels import Found, choose_head, place_channels
from .findings import Findings
from .pattern import some

_USUAL_RATE_HZ = 50
_HIGHEST_RATE_HZ = 128
_SLOWEST_GUESS = 1 / 8  # of the rate. A little below it, the reader refuses to guess a time unit
_WINDOW_SECONDS = 2.56


def timing_section(
    channels: dict[str, list[Found]], rate_hz: float | None, guesses: list[str]
) -> dict[str, Any]:
    recordings = list(zip(*channels.values(), strict=True))
    rates = [max(found.rate_hz or 0 for found in columns) for columns in recordings]
    if not rate_hz and any(rates):
        # The slower recordings set it, since resampling cannot add detail.
        known = sorted(filter(None, rates))
        usual = known[len(known) // 4]
        rounded = float(f"{usual:.2g}")
        is_near = abs(rounded / usual - 1) < 0.01 and round(usual, 6) % 0.5  # 62.5 is exact
        rate_hz = rounded if is_near else float(f"{usual:.3g}")
        rate_hz = 100 if rate_hz > _HIGHEST_RATE_HZ else rate_hz
        guesses.append(f"Rate: {rate_hz:g} Hz (recorded at {known[0]:.4g} to {known[-1]:.4g} Hz).")
    elif not rate_hz:
        rate_hz = _USUAL_RATE_HZ
        guesses.append(
            f"No file tells the time, so {rate_hz} Hz is assumed. Correct it with --rate."
        )
    lengths = [
        min(found.rows * rate_hz / (found.rate_hz or rate_hz) for found in columns)
        for columns in recordings
    ]
    usual_window = min(max(round(_WINDOW_SECONDS * rate_hz), 8), 256)
    window = max(1, int(min(usual_window, 0.8 * min(lengths), statistics.median(lengths) / 3)))
    hop = max(1, window // 4)
    guesses.append(f"Windows: {window} samples ({window / rate_hz:.3g} s), one every {hop}.")
    return {"rate_hz": int(rate_hz) if rate_hz % 1 == 0 else rate_hz, "window": window, "hop": hop}


def reading_section(settings: ReadingRules, findings: Findings, rate_hz: float) -> dict[str, Any]:
    """A guessed time unit would bind every later file, so it is written only where needed."""
    section = settings.given()
    if units := sorted(findings.time_units):
        findings.guesses.append(
            f"Time with no unit is in {' or '.join(units)}. Correct it with --set time_unit=UNIT."
        )
    if rates := findings.guessed_rates:
        is_told_by_rate = (
            _SLOWEST_GUESS * rate_hz < min(rates) and max(rates) <= FASTEST_GUESS * rate_hz
        )
        if len(units) == 1 and not is_told_by_rate:
            section["time_unit"] = units[0]
            findings.guesses[-1] += " As read.time_unit, it also holds for later recordings."
    return section


def nodes_section(channels: dict[str, list[Found]], findings: Findings) -> dict[str, Any]:
    nodes = place_channels(channels)
    head = choose_head(nodes)
    for node, names in nodes.items():
        role = ", the head that the others send to" if node == head else ""
        findings.guesses.append(f"Node {node}{role}: {', '.join(names)}.")
    used = {column.context for found in channels.values() for column in found}
    unused = [c for columns in findings.columns for c in columns if c.context not in used]
    changing = {column.context for column in unused if not column.is_fixed}
    fixed = {column.context for column in unused} - changing
    for left, reason in ((changing, ""), (fixed, ", as constant for a recording or a label")):
        if left:
            findings.guesses.append(f"Columns left out{reason}: {some(sorted(left))}.")
    return {
        node: {"channels": names} | ({"sends_to": head} if head and node != head else {})
        for node, names in nodes.items()
    }


def channels_section(channels: dict[str, list[Found]]) -> dict[str, Any]:
    sections: dict[str, dict[str, Any]] = {}
    for name, found in channels.items():
        columns = list({key(column.column): column.column for column in found}.values())
        if list(map(key, columns)) != [key(name)]:
            sections[name] = {"column": columns if columns[1:] else columns[0]}
        if units := Counter(column.unit for column in found if column.unit):
            sections.setdefault(name, {})["unit"] = units.most_common(1)[0][0]
    return sections
