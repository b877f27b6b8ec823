"""One split's windows in bags of one person each, and the values that attackers give the bags."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from ...windows import BLANK, Windows
from .matching import Matcher, Sums
from .people import people_of
from .protocols import Index, Mask, spans
from .trial import RUN
from .views import Matrix

_MOST_BAGS = 8  # of one subject and length
_TIE = 1e-5

# By attacker, for each set of seen bags: subjects by values, as shares of the subject's bags.
Guesses = dict[str, list[NDArray[np.float64]]]


class Subjects(NamedTuple):
    """A subject is one person with one value of the label. Most people have just one."""

    of: Index  # each window
    value: Index  # for each subject; -1 where it is blank
    person: Index
    are_people: bool

    @property
    def owner(self) -> Index:
        """For each window, what an attacker must meet on both sides of a split."""
        return self.of if self.are_people else self.value[self.of]


def subjects_of(windows: Windows, name: str) -> Subjects:
    people, secret = people_of(windows, name), windows.private[name]
    value = np.where(secret == BLANK, -1, np.unique(secret, return_inverse=True)[1])
    size = value.max() + 2
    pairs, index = np.unique(people.of * size + value + 1, return_inverse=True)
    return Subjects(index, pairs % size - 1, pairs // size, people.known)


class Bags:
    def __init__(self, members: Sequence[Index], subject: Index, public: Index) -> None:
        self.subject = subject[[bag[0] for bag in members]]
        rows, classes = np.concatenate(members), int(public.max()) + 1
        bag = np.repeat(np.arange(len(members)), [len(one) for one in members])
        cells = np.ones(len(rows), np.float32), (bag * classes + public[rows], rows)
        self._adding = csr_array(cells, shape=(len(members) * classes, len(public)))
        self._windows = self._adding.sum(axis=1).reshape(-1, classes)

    def sums(self, rows: Matrix) -> Sums:
        return Sums((self._adding @ rows).reshape(*self._windows.shape, -1), self._windows)


class Side:
    """Each subject's windows on one side, as whole periods or short runs in a random order."""

    def __init__(self, windows: Windows, subject: Index, side: Mask, period: Index | None) -> None:
        self._subject, self._public = subject, np.unique(windows.public, return_inverse=True)[1]
        rows = np.flatnonzero(side)
        if period is None:
            span = spans(subject[rows], windows.recording[rows], rows - np.arange(len(rows)))
            chunk = spans(span, (np.arange(len(rows)) - np.searchsorted(span, span)) // RUN)
        else:
            chunk = spans(subject[rows], period[rows])
        chunks = np.split(rows, np.flatnonzero(np.diff(chunk)) + 1)
        self._chunks: dict[int, list[Index]] = {}
        for at in np.random.default_rng(0).permutation(len(chunks)):
            self._chunks.setdefault(subject[chunks[at][0]], []).append(chunks[at])
        self.sizes = [sum(map(len, chunks)) for chunks in self._chunks.values()]

    def bags(self, length: int | None = None) -> Bags:
        """Of about `length` windows, or one with all of each subject's."""
        members = []
        for chunks, windows in zip(self._chunks.values(), self.sizes, strict=True):
            size = max(round(min(length or windows, windows) * len(chunks) / windows), 1)
            firsts = range(0, len(chunks) - size + 1, size)[:_MOST_BAGS]
            members += [np.concatenate(chunks[first : first + size]) for first in firsts]
        return Bags(members, self._subject, self._public)


class Guesser:
    """Gives values to seen bags. It matches them to a known person, or to all who have a value."""

    def __init__(self, known: Bags, truth: Index, values: int, are_people: bool) -> None:
        self._known, self._subjects = known, len(truth)
        self._owners = np.eye(values, dtype=np.float32)[truth[known.subject]]
        self._by_value = len(known.subject) > values
        self._by_person = are_people or not self._by_value

    def guess(self, rows: Matrix, matchers: Sequence[Matcher], seen: Sequence[Bags]) -> Guesses:
        each, models = self._known.sums(rows), []
        if self._by_person:
            models.append(("", each, self._owners))
        if self._by_value:
            pooled = Sums(*(np.tensordot(self._owners.T, part, 1) for part in each))
            models.append((" of a value", pooled, np.eye(len(pooled.windows), dtype=np.float32)))
        found: Guesses = {}
        for bags in seen:
            sums = bags.sums(rows)
            for (suffix, known, owners), matcher in product(models, matchers):
                for name, scores in matcher(known, sums):
                    shares = self._shares(bags, _best(scores) @ owners)
                    found.setdefault(name + suffix, []).append(shares)
        return found

    def _shares(self, bags: Bags, guesses: Matrix) -> NDArray[np.float64]:
        totals = np.zeros((self._subjects, guesses.shape[1]))
        np.add.at(totals, bags.subject, guesses)
        return np.asarray(totals / np.maximum(totals.sum(axis=1, keepdims=True), 0.5))


def _best(scores: Matrix) -> Matrix:
    """A tie is shared, so that people who send the same are named no better than by lot."""
    top = scores.max(axis=1, keepdims=True)
    ties = scores >= top - _TIE * np.maximum(np.abs(top), 1)
    return np.asarray(ties / ties.sum(axis=1, keepdims=True), np.float32)
