"""How a model's alarms do on held-out windows: the figures of `train` and `audit`."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import beta, binom, gamma

from notwho.model.alarms import Alarms
from notwho.model.parts import Integers
from notwho.model.schema import Model

from ..windows import Windows
from .checks import shortfalls
from .folds import Groups, choose_groups
from .scoring import LOG_ODDS, Tally, Timeline, class_scores, decide

Json = dict[str, Any]

_TAILS = (0.025, 0.975)
_RESAMPLES = 2000
_OFFSETS = np.arange(-16, 17) / 4  # log-odds, from the model's own threshold


def alarm_report(model: Model, windows: Windows) -> Json | None:
    """Intervals are of 95%. None for a model without alarms, or without windows."""
    if (alarms := model.alarms) is None or not len(windows):
        return None
    timeline = Timeline(windows, model.classes, model.rate_hz, model.hop)
    scores, hours = class_scores(model, windows), float(timeline.hours.sum())
    tallies = {
        float(offset): timeline.tally(alarms, decide(scores, alarms.classes, offset * LOG_ODDS))
        for offset in _OFFSETS
    }
    tally, groups = tallies[0], choose_groups(windows, timeline)
    figures = exact_figures(len(tally.delays), tally.caught, len(tally.false), hours)
    if groups.unit == "people":
        figures |= _widened(figures, tally, timeline, groups)
    classes = {
        model.classes[kind]: _class_figures(kind, tally, timeline) for kind in alarms.classes
    }
    events = {name: one["events"] for name, one in classes.items()}
    return {
        **figures,
        **_delay(tally.delays[~np.isnan(tally.delays)]),
        "people": groups.number if groups.unit == "people" else None,
        "within_s": alarms.within_s,
        "limit_per_hour": alarms.false_per_hour,
        "persistence": alarms.persistence,
        "classes": classes,
        "curve": [
            {
                "offset": offset,
                "caught_share": one.caught / len(one.delays) if len(one.delays) else None,
                "false_per_hour": len(one.false) / hours,
            }
            for offset, one in tallies.items()
        ],
        "validation": validation_figures(alarms),
        "notes": _notes(alarms, figures, events),
    }


def validation_figures(alarms: Alarms) -> Json | None:
    if (found := alarms.validation) is None:
        return None
    figures = exact_figures(found.events, found.caught, found.false, found.hours)
    return figures | {"groups": found.groups, "unit": found.unit, "threshold": found.threshold}


def exact_figures(events: int, caught: int, false: int, hours: float) -> Json:
    """With exact intervals: Clopper and Pearson's for a share, Garwood's for a rate."""
    low = beta.ppf(_TAILS[0], caught, events - caught + 1) if caught else 0
    high = beta.ppf(_TAILS[1], caught + 1, events - caught) if caught < events else 1
    fewest, most = gamma.ppf(_TAILS[0], false) if false else 0, gamma.ppf(_TAILS[1], false + 1)
    return {
        "events": events,
        "caught": caught,
        "caught_share": caught / events if events else None,
        "caught_interval": [float(low), float(high)],
        "false": false,
        "hours": hours,
        "false_per_hour": false / hours,
        "false_interval": [float(fewest / hours), float(most / hours)],
    }


def _class_figures(kind: int, tally: Tally, timeline: Timeline) -> Json:
    delays = tally.delays[timeline.event_classes == kind]
    false = Counter(tally.false_classes.tolist())[kind]
    return exact_figures(
        len(delays), int(np.sum(~np.isnan(delays))), false, float(timeline.hours.sum())
    )


def _widened(figures: Json, tally: Tally, timeline: Timeline, people: Groups) -> Json:
    """Mistakes cluster by person. So each interval also covers that of resampling people."""
    drawn = np.random.default_rng(0).integers(people.number, size=(_RESAMPLES, people.number))

    def resampled(windows: Integers, weights: NDArray[Any] | None = None) -> NDArray[Any]:
        totals = np.bincount(people.of_window[windows], weights, people.number)
        return np.asarray(totals[drawn].sum(axis=1))

    at, everywhere = timeline.event_windows, np.arange(len(timeline.hours))
    ratios = {
        "caught_interval": (resampled(at[~np.isnan(tally.delays)]), resampled(at)),
        "false_interval": (resampled(tally.false), resampled(everywhere, timeline.hours)),
    }
    widened = {}
    for key, (above, below) in ratios.items():
        if below.any():
            low, high = np.quantile(above[below > 0] / below[below > 0], _TAILS).tolist()
            widened[key] = [min(low, figures[key][0]), max(high, figures[key][1])]
    return widened


def _delay(delays: NDArray[np.float64]) -> Json:
    """From an event's end to its alarm: the median, its interval by ranks, and the longest."""
    if not len(delays):
        return {"delay_s": None, "delay_interval": None, "longest_delay_s": None}
    ranked, rank = np.sort(delays).tolist(), max(int(binom.ppf(_TAILS[0], len(delays), 0.5)), 1)
    return {
        "delay_s": float(np.median(delays)),
        "delay_interval": [ranked[rank - 1], ranked[-rank]],
        "longest_delay_s": ranked[-1],
    }


def _notes(alarms: Alarms, figures: Json, events: dict[str, int]) -> list[str]:
    lacking = shortfalls(events, figures["hours"], alarms.false_per_hour)
    notes = [f"Held out, {shortfall}." for shortfall in lacking]
    if figures["false_per_hour"] > alarms.false_per_hour:
        notes.append(f"False alarms are over the limit of {alarms.false_per_hour:g} an hour.")
    return notes
