"""From attacks to a sentence. Finding nothing counts only where something could have been found."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from .attacks.trial import Attack, worse

Outcome = Literal["leaks", "no leak found", "cannot tell"]

_SMALLEST_LEAK = 0.01
_WIDEST_DOUBT = 0.15  # the largest leak that "no leak found" may leave open
_LARGEST_LUCK = 0.05  # and the largest measured one that it may put down to luck
_FEWEST_TRIALS = 30
_FEWEST_TRIALS_A_VALUE = 4
_MOST_UNRIVALLED = 0.5
_WELL_BELOW = 0.75  # of chance


class Verdict(NamedTuple):
    outcome: Outcome
    reason: str


def is_leak(found: Attack) -> bool:
    return found.leak >= _SMALLEST_LEAK and found.low > found.explained


def is_masked(attack: float, floor: float, explained: float, limit: float) -> bool:
    """Whether luck has raised the floor so far that a leak above `limit` is there and cannot show.

    With two or three people to test on, one of several attackers is always right.
    """
    return attack - explained > limit and floor + limit >= 1


def _below_chance(found: Attack) -> bool:
    return found.high < found.chance or found.attack < _WELL_BELOW * found.chance


def doubt(attacks: Sequence[Attack]) -> str | None:
    """Why these attacks could have missed a leak, if they could."""
    single = worse([found for found in attacks if found.windows == 1])
    if single is None:
        return "the held-out recordings lack two values to both learn from and be tested on"
    needed = max(_FEWEST_TRIALS, round(_FEWEST_TRIALS_A_VALUE / single.chance))
    if single.trials < needed:
        return f"the attacker had {single.trials:.0f} separate test windows and needs {needed}"
    if single.unrivalled >= _MOST_UNRIVALLED:
        return (
            "too few of its values share a public class in the held-out recordings (use a split "
            "column to hold out several for each class)"
        )
    for found in attacks:
        if found.windows == 1 and _below_chance(found):
            return (
                f"on {found.protocol} the best attack scored {found.attack:.0%}, well below "
                f"chance ({found.chance:.0%}), so what it learned from differs from its test"
            )
    if not is_leak(single) and single.high - single.floor > _WIDEST_DOUBT:
        return f"the data leave open a leak as large as {single.high - single.floor:+.2f}"
    if not is_leak(single) and single.leak > _LARGEST_LUCK:
        return f"the best attack beat the floor by {single.leak:.2f}, which may or may not be luck"
    return None


def _suspicion(attacks: Sequence[Attack]) -> str | None:
    """Long watching leaves few tests, so even a large leak there may fall short of proof."""
    for found in attacks:
        if is_masked(found.attack, found.floor, found.explained, _WIDEST_DOUBT):
            return (
                f"after {found.windows} windows the best attacker is right {found.attack:.0%} of "
                f"the time, but in {found.trials:.0f} tests luck does as well (hold out more "
                "people, or longer recordings)"
            )
    largest = max(attacks, key=lambda found: found.leak)
    if largest.leak <= _WIDEST_DOUBT:
        return None
    return (
        f"single windows show no leak, but after {largest.windows} windows the best attacker is "
        f"right {largest.attack:.0%} of the time, against a floor of {largest.floor:.0%}, in too "
        "few tests to rule out luck"
    )


def judge(attacks: Sequence[Attack]) -> Verdict:
    if any(map(is_leak, attacks)):
        return Verdict("leaks", "")
    reason = doubt(attacks) or _suspicion(attacks)
    return Verdict("cannot tell", reason) if reason else Verdict("no leak found", "")


def duration(seconds: float) -> str:
    for size, unit in ((86400, "days"), (3600, "h"), (60, "min")):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.3g} s"
