"""What a long watch can add up, from what reaches the host."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans

from ...windows import Windows
from .attackers import distinct
from .matching import Matcher, habits, means, rates, surplus
from .protocols import Index, spans
from .views import Matrix, View, one_hot, view_of_codes

_FEW_VALUES = 32
_MOST_INDICATORS = 256
_MOST_DIRECTIONS = 64
_CLUSTERS, _CLUSTERED = 64, 5000


class Totals(NamedTuple):
    """Decisions that the host gets only as a count for each period."""

    period: Index  # for each window, rising from 0
    decisions: NDArray[np.str_]
    pads: NDArray[np.uint32] | None = None  # periods by classes: what a crowd adds to its counts


@dataclass(frozen=True)
class Sent:
    """What reaches the host, with an entry for each window. None where the mode sends none."""

    values: NDArray[np.float64] | None = None  # NaN where nothing was sent
    decisions: NDArray[np.str_] | None = None
    alarms: NDArray[Any] | None = None
    totals: Totals | None = None

    @property
    def is_masked(self) -> bool:
        return self.totals is not None and self.totals.pads is not None

    def view(self) -> View | None:
        """For the attackers of single windows and runs."""
        return None if self.values is None else view_of_codes(self.values, self.decisions)


class Evidence(NamedTuple):
    name: str
    rows: Matrix  # one a window
    matchers: tuple[Matcher, ...]
    totals: Totals | None = None

    def without(self, matcher: Matcher) -> "Evidence":
        return self._replace(matchers=tuple(one for one in self.matchers if one is not matcher))

    def shuffled(self, order: Index, random: np.random.Generator) -> Matrix:
        """Had each window been decided as the one at its place in `order`.

        Totals are spread evenly over their period, so that no attacker sees more than they hold.
        """
        if self.totals is None:
            return self.rows[order]
        period, _, pads = self.totals
        opens = np.flatnonzero(np.diff(period, prepend=-1))
        sent = np.add.reduceat(self.rows[order], opens).astype(np.uint32)
        if pads is not None:  # dealt afresh, as new keys would be
            sent += random.permutation(pads)[: len(sent), : sent.shape[1]]
        return np.asarray(
            (sent / np.maximum(sent.sum(axis=1, keepdims=True), 1))[period], np.float32
        )


def evidence(windows: Windows, sent: Sent) -> list[Evidence]:
    found = []
    if sent.decisions is not None:
        decided = one_hot(sent.decisions)
        flickers = one_hot(_flickers(windows, sent.decisions))
        found.append(Evidence("decisions", decided, (rates, habits)))
        found.append(Evidence("changes", np.hstack([decided, flickers]), (rates,)))
    if sent.values is not None and _says_more(sent.values, sent.decisions):
        found.append(Evidence("codes", _indicators(sent.values), (rates, habits)))
        found.append(Evidence("values", white := _whitened(windows, sent.values), (means,)))
        found.append(Evidence("clusters", _clusters(white), (rates,)))
    # An attacker who uses the true class has that from us, and not from an alarm or a share.
    if sent.alarms is not None:
        found.append(Evidence("alarms", one_hot(sent.alarms), (habits,)))
    if (totals := sent.totals) and totals.pads is not None:
        found.append(Evidence("shares", one_hot(totals.decisions), (habits,), totals))
    elif totals:
        classes = np.unique(windows.public)
        classes = np.concatenate([classes, np.setdiff1d(totals.decisions, classes)])
        rows = np.asarray(totals.decisions[:, None] == classes, np.float32)
        found.append(Evidence("totals", rows, (habits, surplus), totals))
    return [one for one in found if one.rows.shape[1]]


def _flickers(windows: Windows, decisions: NDArray[np.str_]) -> NDArray[np.bool_]:
    """Where the decision changes and the truth does not."""
    bouts = spans(windows.recording, windows.stretch, windows.public)
    return np.asarray(np.diff(spans(decisions), prepend=0) > np.diff(bouts, prepend=0))


def _says_more(values: NDArray[np.float64], decisions: NDArray[np.str_] | None) -> bool:
    if decisions is None:
        return True
    decided = np.unique(decisions, return_inverse=True)[1]
    both = np.column_stack([np.nan_to_num(values, nan=np.inf), decided])
    return len(distinct(both)[0]) > int(decided.max()) + 1


def _indicators(values: NDArray[np.float64]) -> Matrix:
    """Of whole codes where they are few, and of each value that takes few."""
    marked = np.nan_to_num(values, nan=np.inf)
    found, room = [np.empty((len(values), 0), np.float32)], _MOST_INDICATORS
    for column in [*marked.T, distinct(marked)[1]][: None if marked.shape[1] > 1 else 1]:
        kinds = len(np.unique(column))
        if 1 < kinds <= min(room, _FEW_VALUES if marked.shape[1] > 1 else room):
            found.append(one_hot(column))
            room -= kinds
    return np.hstack(found)


def _clusters(rows: Matrix) -> Matrix:
    """For codes too many to count one by one, in which a person need not shift the mean."""
    if not rows.shape[1] or len(first := distinct(rows)[0]) <= _CLUSTERS:
        return rows[:, :0]
    sample = np.random.default_rng(0).permutation(first)[:_CLUSTERED]
    return one_hot(KMeans(_CLUSTERS, n_init=1, random_state=0).fit(rows[sample]).predict(rows))


def _whitened(windows: Windows, values: NDArray[np.float64]) -> Matrix:
    """Each window's distance from the mean of its true class. It takes no private label."""
    rows, classes = view_of_codes(values).compact.astype(float), one_hot(windows.public)
    rows -= classes @ (classes.T @ rows / classes.sum(axis=0)[:, None])
    rows /= np.maximum(rows.std(axis=0), 1e-6)
    variances, axes = np.linalg.eigh(rows.T @ rows / len(rows))
    kept = np.flatnonzero(variances > 1e-6)[-_MOST_DIRECTIONS:]
    return np.asarray(rows @ (axes[:, kept] / np.sqrt(variances[kept])), np.float32)
