import numpy as np
import pytest

from notwho.model.alarms import Alarms
from notwho.node.precoder.trigger import NO_ALARM, Trigger


def alarms(classes, persistence, pause):
    return Alarms(
        classes=classes, persistence=persistence, pause=pause, within_s=5, false_per_hour=1
    )


def on_node(settings, decisions):
    trigger = Trigger(settings.trigger_config())
    return [trigger.step(decision) for decision in decisions]


@pytest.mark.parametrize(
    ("decisions", "expected"),
    [
        ("0101010", "......."),  # lone windows
        ("01?1?10", "......."),  # and those between which there was no decision
        ("0111111111", "..1......."),  # a long event
        ("1101101101", ".1........"),  # one that flickers
        ("110000110", ".1.....1."),  # two
        ("121210", ".2...."),  # one whose class is in doubt
        ("11111122", ".1....2."),  # another kind, while the first goes on
    ],
)
def test_one_alarm_for_each_event(decisions, expected):
    raised = on_node(alarms((1, 2), 2, 3), [-1 if d == "?" else int(d) for d in decisions])
    assert "".join("." if kind == NO_ALARM else str(kind) for kind in raised) == expected


def test_clearing_forgets_the_run_and_the_pause():
    trigger = Trigger(alarms((1,), 2, 9).trigger_config())
    raised = [trigger.clear() if step is None else trigger.step(step) for step in (1, None, 1, 1)]
    assert raised == [NO_ALARM, None, NO_ALARM, 1]
    trigger.clear()
    assert [trigger.step(1), trigger.step(1)] == [NO_ALARM, 1]


def test_the_twin_raises_the_same_alarms():
    rng, raised = np.random.default_rng(0), 0
    for _ in range(300):
        classes = rng.permutation(4)[: rng.integers(1, 4)].tolist()
        settings = alarms(classes, rng.integers(1, 4), rng.integers(1, 9))
        decisions = np.repeat(rng.integers(-1, 5, 40), rng.integers(1, 5, 40))
        expected = settings.raised(decisions).tolist()
        assert on_node(settings, decisions.tolist()) == expected
        raised += len(expected) - expected.count(NO_ALARM)
    assert raised > 1000
