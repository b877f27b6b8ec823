"""The fixed yardstick for the default method's targets, independent of the audit's code.

Logistic regression and extra trees learn from the first half of each test recording and are
scored on the second half. A leak is the better one's balanced accuracy, less what the same two
get from the true public label.
"""

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from notwho.trainer.encoding import Encoded
from notwho.trainer.windows import Windows

RUN = 8


class Leak(NamedTuple):
    attack: float
    floor: float

    @property
    def leak(self) -> float:
        return self.attack - self.floor


class Yardstick:
    """For one set of test windows. It remembers the floors, which no model changes."""

    def __init__(self, windows: Windows) -> None:
        self.windows = windows
        self._floors: dict[tuple[str, int], float] = {}
        self._halves: tuple[list[NDArray[Any]], list[NDArray[Any]]] = [], []
        for recording in np.unique(windows.recording):
            rows = np.flatnonzero(windows.recording == recording)
            starts = windows.start[rows]
            middle = (starts.max() + windows.length) / 2
            self._halves[0].append(rows[starts + windows.length <= middle])
            self._halves[1].append(rows[starts >= middle])

    def public(self, encoded: Encoded) -> float:
        return float(balanced_accuracy_score(self.windows.public, encoded.labels))

    def leak(self, encoded: Encoded, name: str, length: int = 1) -> Leak:
        """On the mean of `length` consecutive windows."""
        if (name, length) not in self._floors:
            self._floors[name, length] = self._attack(_spelt(self.windows.public), name, length)
        seen = np.hstack([encoded.values, _spelt(encoded.values), _spelt(encoded.labels)])
        return Leak(self._attack(seen, name, length), self._floors[name, length])

    def _attack(self, seen: NDArray[Any], name: str, length: int) -> float:
        secret, sides = self.windows.private[name], []
        for half in self._halves:
            parts = [rows for rows in half if len(rows) >= length]
            means = [sliding_window_view(seen[rows], length, axis=0).mean(axis=2) for rows in parts]
            sides.append((np.vstack(means), secret[np.hstack([p[length - 1 :] for p in parts])]))
        learn, (test, truth) = sides
        linear = LogisticRegression(max_iter=300, class_weight="balanced")
        trees = ExtraTreesClassifier(min_samples_leaf=3, class_weight="balanced", random_state=0)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return max(
                float(balanced_accuracy_score(truth, attacker.fit(*learn).predict(test)))
                for attacker in (make_pipeline(StandardScaler(), linear), trees)
            )


def bits(encoded: Encoded) -> float:
    """Counted from the values that were really sent."""
    return float(sum(np.log2(len(np.unique(column))) for column in encoded.values.T))


def _spelt(columns: NDArray[Any]) -> NDArray[np.float64]:
    encoder = OneHotEncoder(sparse_output=False)
    return np.asarray(encoder.fit_transform(columns.reshape(len(columns), -1)))
