"""Chooses how sure a node must be, and for how long, from scores on people left out."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from notwho.model.alarms import Alarms
from notwho.model.parts import Integers
from notwho.model.schema import Model

from .scoring import LOG_ODDS, Tally, Timeline, decide, leads

_STEP = LOG_ODDS // 8
_LOWEST = -2 * LOG_ODDS
# The final model and new people shift every score by about this. Errors are averaged over such
# shifts, so that the choice lies in the middle of a good range, and not at its edge.
_SHIFT = 0.5 * LOG_ODDS
_BUDGET_WORTH = 0.01  # the share of events whose catching is worth all the false alarms allowed
_PERSISTENCES = 5
_NEARLY = 0.95


class Choice(NamedTuple):
    alarms: Alarms
    threshold: int
    tally: Tally
    unlimited: Tally  # with no limit: the fewest false alarms at which nearly the most are caught


def choose(alarms: Alarms, timeline: Timeline, scores: Integers, longest: int) -> Choice:
    """The best threshold and persistence, up to `longest`, within `alarms.false_per_hour`.

    The highest threshold raises no alarm at all, so one always is within it.
    """
    highest = max(int(leads(scores, alarms.classes).max()), 0) + 2 * _STEP
    thresholds = range(_LOWEST, highest, _STEP)
    allowed = alarms.false_per_hour * timeline.hours.sum()
    found, every = [], []
    for persistence in np.unique(np.geomspace(1, longest, _PERSISTENCES).round()):
        tried = alarms.replace(persistence=int(persistence))
        tallies = [timeline.tally(tried, decide(scores, tried.classes, t)) for t in thresholds]
        missed = np.array([1 - tally.caught / len(tally.delays) for tally in tallies])
        false = np.array([len(tally.false) for tally in tallies])
        cost = missed + _BUDGET_WORTH * false / max(allowed, 1)
        cost = gaussian_filter1d(cost, _SHIFT / _STEP, mode="nearest")
        best = int(np.where(false <= allowed, cost, np.inf).argmin())
        found.append((cost[best], tried, thresholds[best], tallies[best]))
        every += tallies
    enough = _NEARLY * max(tally.caught for tally in every)
    unlimited = min(
        (t for t in every if t.caught >= enough), key=lambda t: (len(t.false), -t.caught)
    )
    return Choice(*min(found, key=lambda one: one[0])[1:], unlimited)


def with_threshold(model: Model, classes: tuple[int, ...], threshold: int) -> Model:
    """The model whose reporter decides for these classes only where they lead by `threshold`."""
    (reporter,) = model.reporters
    part = next(name for name in ("decider", "fusion", "layers") if getattr(reporter, name))
    *hidden, last = getattr(reporter, part)
    lowered = np.rint(threshold / last.scaling.scale * np.isin(range(last.outputs), classes))
    last = last.replace(scaling=last.scaling.replace(bias=last.scaling.bias - lowered))
    changed = reporter.replace(**{part: (*hidden, last)})
    return model.replace(nodes=tuple(changed if n is reporter else n for n in model.nodes))
