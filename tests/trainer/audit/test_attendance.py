"""The figures on attendance, against a host that really regresses noisy totals."""

import numpy as np
import pytest

from notwho.trainer.audit.attacks.attendance import (
    HABIT,
    PRESENT,
    SWING,
    Crowd,
    attendance_attack,
    sorted_rightly,
)

WEARERS, DAYS = 30, 365


def played(rosters, epsilon, random, homes=40):
    """Daily totals of two classes. The host minimises absolute errors, as the noise is Laplace."""
    right = []
    for _ in range(homes):
        habit = random.normal(0, HABIT, WEARERS)
        totals = (rosters * random.normal(habit, SWING / 96**0.5, rosters.shape)).sum(axis=1)
        x, scale = np.vstack([rosters, rosters]).astype(float), 2 / epsilon
        y = np.tile(totals, 2) + random.laplace(0, scale, len(x))
        guess = np.zeros(WEARERS)
        for _ in range(15):
            weight = 1 / (scale * np.maximum(np.abs(y - x @ guess), 0.2))
            guess = np.linalg.solve(
                (x.T * weight) @ x + np.eye(WEARERS) / HABIT**2, x.T @ (weight * y)
            )
        right.append(np.mean((guess > guess.mean()) == (habit > habit.mean())))
    return np.mean(right)


@pytest.mark.parametrize("present", [PRESENT, 0.5])
@pytest.mark.parametrize("epsilon", [1, 4])
def test_a_real_regression_comes_close_to_the_figure_and_does_not_pass_it(present, epsilon):
    random = np.random.default_rng(0)
    rosters = random.random((DAYS, WEARERS)) < present
    figure = sorted_rightly(Crowd(WEARERS, 2, 86_400, epsilon, 2), rosters, DAYS).mean()
    assert figure - 0.06 < played(rosters, epsilon, random) < figure + 0.02


def year(wearers=30, least=8, period_s=86_400, epsilon=1.0):
    return attendance_attack(Crowd(wearers, least, period_s, epsilon, 6))[-1]


def test_long_periods_and_noise_are_needed_together():
    assert year().worst < 2 / 3
    assert year(epsilon=None).honest > 0.9
    assert year(period_s=900).honest > 0.85


def test_choosing_rosters_helps_a_host_and_a_larger_crowd_does_not_save_its_target():
    small, large = year(period_s=900), year(wearers=120, period_s=900)
    assert small.honest + 0.03 < small.choosing
    assert large.choosing < small.choosing and large.targeting >= small.targeting - 0.01


def test_a_roster_of_everybody_tells_nothing_of_anybody():
    assert year(wearers=8, epsilon=None).worst == pytest.approx(0.5, abs=1e-3)
