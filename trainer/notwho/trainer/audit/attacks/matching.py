"""Attackers who match a bag of one person's windows to those of people whom they know.

They know each window's true class. Each is a formula on sums, so hundreds of shuffles are cheap.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from .views import Matrix

# Rates count as so many windows, and the usual rates as so many more, so that the length of a
# recording names nobody.
_OWN, _USUAL = 25, 5
_LEAST_RATE = 1e-4


class Sums(NamedTuple):
    columns: Matrix  # bags by true classes by columns
    windows: Matrix  # bags by true classes

    @property
    def means(self) -> Matrix:
        return np.asarray(self.columns / np.maximum(self.windows, _LEAST_RATE)[..., None])

    @property
    def merged(self) -> "Sums":
        """As if there were one class."""
        return Sums(*(part.sum(axis=1, keepdims=True) for part in self))


Found = Iterator[tuple[str, Matrix]]  # each attacker's scores: seen bags by known bags
Matcher = Callable[[Sums, Sums], Found]


def _dot(seen: Matrix, known: Matrix) -> Matrix:
    return seen.reshape(len(seen), -1) @ known.reshape(len(known), -1).T


def _nearness(seen: Matrix, known: Matrix) -> Matrix:
    """The squared distance, negated, less the part that all known bags share."""
    return np.asarray(2 * _dot(seen, known) - (known**2).sum(axis=(1, 2)))


def rates(known: Sums, seen: Sums) -> Found:
    """How often each symbol is sent in each true class: personal mistakes."""
    theirs, these = known.means, seen.means
    usual = _USUAL * (theirs.mean(axis=0) + _LEAST_RATE)
    theirs, smoothed = ((_OWN * side + usual) / (_OWN + _USUAL) for side in (theirs, these))
    yield "nearest rates", _nearness(np.sqrt(smoothed), np.sqrt(theirs))
    yield "likeliest rates", _dot(these, np.log(theirs))


def habits(known: Sums, seen: Sums) -> Found:
    """How often each symbol is sent at all, which is mostly how a person spends their time."""
    yield "nearest habits", _nearness(np.sqrt(seen.merged.means), np.sqrt(known.merged.means))


def means(known: Sums, seen: Sums) -> Found:
    """For whitened numbers: the Gaussian evidence of every window, added up."""
    for name, theirs, these in ("class means", known, seen), ("means", known.merged, seen.merged):
        centres = theirs.columns / (theirs.windows + _USUAL)[..., None]
        sizes = these.windows @ (centres**2).sum(axis=2).T
        yield f"nearest {name}", 2 * _dot(these.columns, centres) - sizes


def surplus(known: Sums, seen: Sums) -> Found:
    """For totals whose first columns are the true classes: how far each is from the truth."""

    def of(sums: Sums) -> Matrix:
        error = sums.columns.sum(axis=1)
        error[:, : sums.windows.shape[1]] -= sums.windows
        share = error / sums.windows.sum(axis=1, keepdims=True)
        return np.asarray(np.sign(share) * np.sqrt(np.abs(share)))[:, None]

    yield "nearest surplus", _nearness(of(seen), of(known))
