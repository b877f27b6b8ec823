"""Signs that a recording's time was misunderstood, from a rate unlike the project's."""

import math

from ..table import Table
from .clock import Clock, stated_unit
from .steps import usual_step

FASTEST_GUESS = 1.2  # times the rate. A guessed time unit that gives more must be confirmed


def odd_pace(table: Table, clock: Clock, own_hz: float, rate_hz: float) -> str | None:
    """The likely cause, and its remedy."""
    settings, column = table.settings, clock.columns[0]
    ratio = own_hz / (settings.rate_hz or table.stated_rate_hz or rate_hz)
    if ratio > 2 and not settings.max_gap_s:
        as_packets_hz = 1 / usual_step(clock.seconds, math.inf)
        if 0.5 * rate_hz < as_packets_hz < min(2.5 * rate_hz, own_hz / 2):
            return (
                f"its rows come in bunches, taken as bursts at {own_hz:.4g} Hz. Set "
                "read.max_gap_s: above the pause between them if they are packets of an even "
                f"{as_packets_hz:.4g} Hz, or below it to confirm the bursts."
            )
    is_bold = clock.is_guess and not clock.is_dated and clock.unit != "s" and ratio > FASTEST_GUESS
    is_declared = settings.time_unit and clock.unit and not stated_unit(column)
    if is_bold or (is_declared and not 1 / 50 <= ratio <= 100):
        return (
            f"{'read.time_unit' if is_declared else 'a guess'} takes column {column.name!r} to be "
            f"in {clock.unit}, which gives {own_hz:.4g} Hz against the project's {rate_hz:g}. "
            "State its unit in its heading, as in 'time (s)', or with read.time_unit."
        )
    return None
