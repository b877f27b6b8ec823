"""Leak against time watched: attackers who pool many windows of one subject, across recordings.

Windows are weighted so that every subject has the same mix of public classes. Otherwise the
lengths of the recordings name everybody, the floor reaches 1, and no leak can show above it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ...windows import Windows
from .attackers import LINEAR, QUICK, TABLE, TREES, Attacker, Scores, guesses
from .protocols import Index, spans
from .scoring import balanced_accuracy, class_weights, wilson
from .trial import RUN, Attack, Trial, trials, worse
from .views import View, view_of_labels

_GROWTH = 4  # from one length to the next
_LESSONS = 400  # bags to learn from, over all subjects
_FEWEST_LESSONS = 12  # for each subject
_SHUFFLES = 4
_LOTS = 200


class _Bags(NamedTuple):
    means: csr_array  # bags by windows; each row averages its windows
    secret: Index

    def of(self, view: View) -> View:
        # Rounded, so that the sums' own errors tell nobody apart.
        return View(view.compact, view.expanded).map(lambda rows: (self.means @ rows).round(4))


def _subjects(trial: Trial, rows: Index) -> list[list[Index]]:
    """Each subject's windows, as short runs.

    A subject is one value of this label and of the finest private label: for gender, one person.
    """
    windows = trial.windows
    finest = max(windows.private.values(), key=lambda labels: len(np.unique(labels)))
    subject = np.unique(finest, return_inverse=True)[1] * (len(trial.values) + 1) + trial.secret
    subject = subject[rows]
    span = spans(subject, windows.recording[rows], rows - np.arange(len(rows)))
    within = np.arange(len(rows)) - np.searchsorted(span, span)
    opens = np.flatnonzero(within % RUN == 0)
    runs: dict[int, list[Index]] = {}
    for first, run in zip(opens, np.split(rows, opens[1:]), strict=True):
        runs.setdefault(int(subject[first]), []).append(run)
    return list(runs.values())


def _evening_weights(public: Index, subjects: Sequence[Sequence[Index]]) -> Scores:
    weights, overall = np.zeros(len(public)), np.bincount(public)
    for runs in subjects:
        rows = np.concatenate(runs)
        weights[rows] = overall[public[rows]] / np.bincount(public[rows])[public[rows]]
    return weights


def _bags(trial: Trial, weights: Scores, members: Sequence[Index]) -> _Bags:
    sizes = np.array([len(bag) for bag in members])
    shares = np.concatenate([weights[bag] / weights[bag].sum() for bag in members], dtype="f4")
    layout = (shares, np.concatenate(members), np.concatenate([[0], np.cumsum(sizes)]))
    secret = trial.secret[[bag[0] for bag in members]]
    return _Bags(csr_array(layout, shape=(len(members), len(trial.secret))), secret)


def _size(runs: Sequence[Index]) -> int:
    return sum(map(len, runs))


def _luck(secret: Index, answers: Index, random: np.random.Generator) -> float:
    """What the best of these attackers scores, on average, against answers drawn by lot.

    With few bags the best of several noisy attackers lies well above chance. The floor's own
    attackers, whose input has no noise, have no such luck.
    """
    drawn = (np.tile(random.permutation(secret), _SHUFFLES) for _ in range(_LOTS))
    return float(np.mean([((answers == truth) @ class_weights(truth)).max() for truth in drawn]))


class _Watcher:
    def __init__(self, trial: Trial, view: View) -> None:
        self.trial = trial
        self.taught, self.watched = _subjects(trial, trial.learn), _subjects(trial, trial.test)
        self.weights = _evening_weights(trial.public, [*self.taught, *self.watched])
        self.all_known = int(np.median([_size(runs) for runs in self.watched]))
        self.sides = [(seen, self._evidence(seen)) for seen in (view, view_of_labels(trial.public))]

    def _evidence(self, view: View) -> dict[str, Scores]:
        evidence = {}
        for name, scores in self.trial.guesses(view, (LINEAR, TABLE)).items():
            evidence[name] = np.zeros((len(self.trial.secret), scores.shape[1]))
            evidence[name][self.trial.test] = np.log(scores + 1e-3 / scores.shape[1])
        return evidence

    def attack(self, length: int | None) -> Attack:
        """Bags of `length` windows, or of all that is known of each subject."""
        random = np.random.default_rng(0)
        lessons = []
        for runs in self.taught:
            draws = max(min(length or _size(runs), _size(runs)) * len(runs) // _size(runs), 1)
            for _ in range(max(_LESSONS // len(self.taught), _FEWEST_LESSONS)):
                lessons.append(np.concatenate([runs[i] for i in random.choice(len(runs), draws)]))
        tests: list[Index] = []
        for runs in self.watched * _SHUFFLES:
            shuffled = np.concatenate([runs[i] for i in random.permutation(len(runs))])
            size = min(length or len(shuffled), len(shuffled))
            tests.extend(shuffled[: len(shuffled) // size * size].reshape(-1, size))
        separate = len(tests) // _SHUFFLES
        learn, test = (_bags(self.trial, self.weights, bags) for bags in (lessons, tests))
        named, from_public = (self._answers(*side, learn, test) for side in self.sides)
        accuracies = {name: balanced_accuracy(test.secret, one) for name, one in named.items()}
        best, chance = max(accuracies, key=accuracies.__getitem__), 1 / len(self.trial.values)
        floor = max(chance, *(balanced_accuracy(test.secret, one) for one in from_public.values()))
        luck = _luck(test.secret[:separate], np.array(list(named.values())), random)
        _, low, high = wilson(accuracies[best], separate, len(accuracies))
        return Attack(
            protocol=self.trial.split.protocol,
            windows=length or self.all_known,
            chance=chance,
            floor=max(floor, luck),
            attack=accuracies[best],
            low=low,
            high=high,
            explained=floor,  # the interval has allowed for luck
            trials=separate,
            attacker=best,
            attackers=accuracies,
        )

    @staticmethod
    def _answers(
        view: View, evidence: dict[str, Scores], learn: _Bags, test: _Bags
    ) -> dict[str, Index]:
        retrained = guesses((LINEAR, TREES), learn.of(view), learn.secret, test.of(view))
        scores = {f"{name} on histograms": found for name, found in retrained.items()}
        scores |= {f"{name}, evidence added up": test.means @ e for name, e in evidence.items()}
        return {name: found.argmax(axis=1) for name, found in scores.items()}


def long_attacks(windows: Windows, name: str, view: View) -> list[list[Attack]]:
    """For each length beyond a run, ending with all that is known: an attack for each protocol."""
    watchers = [_Watcher(trial, view) for trial in trials(windows, name, 1, QUICK)]
    most = min((watcher.all_known for watcher in watchers), default=0)
    if most < 2:
        return []
    lengths: list[int | None] = []
    length = RUN * _GROWTH
    while 1.5 * length <= most:
        lengths.append(length)
        length *= _GROWTH
    return [[watcher.attack(length) for watcher in watchers] for length in [*lengths, None]]


def leak_curve(
    windows: Windows, name: str, view: View, attackers: Sequence[Attacker] = QUICK
) -> list[Attack]:
    """The worse protocol's attack on one window, on a run, and on ever longer watching."""
    short = [
        [trial.attack(view) for trial in trials(windows, name, length, attackers)]
        for length in (1, RUN)
    ]
    return curve_of([*short, *long_attacks(windows, name, view)])


def curve_of(by_length: Sequence[Sequence[Attack]]) -> list[Attack]:
    return sorted(filter(None, map(worse, by_length)), key=lambda found: found.windows)
