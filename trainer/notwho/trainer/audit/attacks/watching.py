"""Leak against time watched: attackers who pool many windows of one person, across recordings.

They learn on one side of a split and are tested on the other, both ways round. People are the
trials. The floor is the same attack after what was sent has been shuffled among people within each
true class: the same routines and the same accuracy, but no personal mistakes.
"""

from collections.abc import Iterator, Sequence
from itertools import islice, permutations

import numpy as np
from numpy.typing import NDArray

from ...windows import Windows
from .bags import Bags, Guesser, Side, Subjects, subjects_of
from .evidence import Evidence, Sent, evidence
from .matching import habits
from .people import occasions, shows_habits
from .protocols import Index, Split
from .scoring import wilson
from .trial import RUN, Attack, Luck, worse

_GROWTH = 4  # from one length to the next
_SHUFFLES, _FEWEST_SHUFFLES = 200, 40
_MOST_WORK = 4e7  # windows by columns by shuffles
_KEY_DRAWS = 5  # whose results are averaged, where what is sent is masked
_LOTS = 500
_FEW_SUBJECTS = 6  # whose pairings are all tried
_ROUNDING = 1e-6

Shares = NDArray[np.float64]


class _Watcher:
    """One split, of the windows whose values are on both of its sides."""

    def __init__(self, windows: Windows, subjects: Subjects, split: Split, sent: Sent) -> None:
        self.split, self.subjects = split, subjects
        self.draws = _KEY_DRAWS if sent.is_masked else 1
        self.public = np.unique(windows.public, return_inverse=True)[1]
        value = subjects.value[subjects.of]
        values = np.unique(value[split.learn])
        self.truth = np.searchsorted(values, subjects.value).clip(max=len(values) - 1)
        self.values, period = len(values), sent.totals.period if sent.totals else None
        self.sides = [Side(windows, subjects.of, side, period) for side in split[1:]]
        self.all_known = int(np.median([size for side in self.sides for size in side.sizes]))
        everybody = np.arange(len(self.truth))
        self.tested = [np.isin(everybody, subjects.of[side]) for side in split[:0:-1]]
        cell = subjects.owner * (self.public.max() + 1) + self.public
        self.unmatched = 1 - float(np.isin(cell[split.test], cell[split.learn]).mean())

    def attacks(self, found: Sequence[Evidence], lengths: Sequence[int]) -> list[Attack]:
        """One for each length, and a last on all that is known of each person."""
        if not shows_habits(self.split):
            found = [one.without(habits) for one in found]
        settings = self.truth, self.values, self.subjects.are_people
        ways = [
            (Guesser(known.bags(), *settings), [seen.bags(length) for length in (*lengths, None)])
            for known, seen in (self.sides, self.sides[::-1])
        ]
        draws, random = self.draws, np.random.default_rng(0)

        def guesses(order: Index) -> tuple[list[str], Shares]:
            """The attackers; and directions by lengths by attackers by subjects by values."""
            drawn = [_guesses(ways, found, order, random) for _ in range(draws)]
            return list(drawn[0]), np.mean([np.stack([*one.values()], 2) for one in drawn], axis=0)

        names, real = guesses(np.arange(len(self.public)))
        work = draws * (sum(one.rows.size for one in found) + real.size)
        shuffles = int(np.clip(_MOST_WORK / work, _FEWEST_SHUFFLES, _SHUFFLES // draws))
        floors = np.array(
            [self._accuracy(guesses(self._shuffle(random))[1]) for _ in range(shuffles)]
        )
        lots = np.array([self._accuracy(real, truths) for truths in self._lots(random)])
        scores = [dict(zip(names, row, strict=True)) for row in self._accuracy(real).tolist()]
        return [
            self._attack(length, scores[at], floors[:, at], lots[:, at])
            for at, length in enumerate([*lengths, self.all_known])
        ]

    def _shuffle(self, random: np.random.Generator) -> Index:
        order = np.empty_like(self.public)
        by_class = np.argsort(self.public, kind="stable")
        order[by_class] = np.lexsort((random.random(len(order)), self.public))
        return order

    def _lots(self, random: np.random.Generator) -> Iterator[list[Index]]:
        """The subjects' values in each direction, had the two sides been paired in another way."""
        pairing, among = np.arange(len(self.truth)), np.flatnonzero(np.any(self.tested, axis=0))
        every = islice(permutations(among), 1, None)
        drawn = (random.permutation(among) for _ in range(_LOTS))
        for order in every if len(among) <= _FEW_SUBJECTS else drawn:
            pairing[among] = order
            yield [self.truth[pairing], self.truth[np.argsort(pairing)]]

    def _accuracy(self, ways: Shares, truths: Sequence[Index] = ()) -> Shares:
        """Lengths by attackers. Every value weighs the same, and every subject who has it."""
        scores = []
        for way, truth, tested in zip(ways, truths or [self.truth] * 2, self.tested, strict=True):
            sizes = np.bincount(truth, tested)
            weights = tested / np.maximum(sizes, 1)[truth] / np.count_nonzero(sizes)
            scores.append(way[..., np.arange(len(truth)), truth] @ weights)
        return np.asarray(np.mean(scores, axis=0))

    def _attack(
        self, length: int, scores: dict[str, float], floors: Shares, lots: Shares
    ) -> Attack:
        """`floors` and `lots` hold each attacker's accuracy in each shuffle, and in each lot."""
        best, chance = max(scores, key=scores.__getitem__), 1 / self.values
        people = len(np.unique(self.subjects.person[np.any(self.tested, axis=0)]))
        _, low, high = wilson(scores[best], people, 1)

        def as_good(draws: Shares) -> float:
            times = int(np.sum(draws.max(axis=1) >= scores[best] - _ROUNDING))
            return (1 + times) / (1 + len(draws))

        return Attack(
            protocol=self.split.protocol,
            windows=length,
            chance=chance,
            floor=max(chance, float(floors.max(axis=1).mean())),
            attack=scores[best],
            low=low,
            high=high,
            explained=max(chance, float(floors.mean(axis=0).max())),
            trials=people,
            attacker=best,
            attackers=scores,
            unmatched=self.unmatched,
            luck=Luck(as_good(floors), as_good(lots)),
        )


def _guesses(
    ways: Sequence[tuple[Guesser, list[Bags]]],
    found: Sequence[Evidence],
    order: Index,
    random: np.random.Generator,
) -> dict[str, Shares]:
    guesses: dict[str, Shares] = {}
    for one in found:
        rows = one.shuffled(order, random)
        there, back = (guesser.guess(rows, one.matchers, seen) for guesser, seen in ways)
        guesses |= {
            f"{one.name}: {by}": np.array([there[by], back[by]]) for by in there if by in back
        }
    return guesses


def _usable(windows: Windows, subjects: Subjects, sent: Sent) -> list[Split]:
    """Accuracy among a few of the values is not comparable with accuracy among all of them."""
    value, found = subjects.value[subjects.of], []
    period = sent.totals.period if sent.totals else None
    for protocol, learn, test in occasions(windows, subjects.owner, period):
        shared = np.setdiff1d(np.intersect1d(value[learn], value[test]), [-1])
        kept = np.isin(value, shared)
        found.append((len(shared), Split(protocol, learn & kept, test & kept)))
    if sent.decisions is None:
        found = [(count, split) for count, split in found if shows_habits(split)]
    most = max(count for count, _ in found)
    return [split for count, split in found if count >= max(0.9 * most, 2)]


def long_attacks(windows: Windows, name: str, sent: Sent) -> list[list[Attack]]:
    """For each length beyond a run, ending with all that is known: an attack for each protocol."""
    subjects, found = subjects_of(windows, name), evidence(windows, sent)
    watchers = [_Watcher(windows, subjects, one, sent) for one in _usable(windows, subjects, sent)]
    most = min((watcher.all_known for watcher in watchers), default=0)
    if most < 2 or not found:
        return []
    lengths = []
    length = int(np.bincount(sent.totals.period).max()) if sent.totals else RUN * _GROWTH
    while 1.5 * length <= most:
        lengths.append(length)
        length *= _GROWTH
    by_protocol = (watcher.attacks(found, lengths) for watcher in watchers)
    return [list(attacks) for attacks in zip(*by_protocol, strict=True)]


def curve_of(by_length: Sequence[Sequence[Attack]]) -> list[Attack]:
    """The worse protocol's attack at each length."""
    return sorted(filter(None, map(worse, by_length)), key=lambda found: found.windows)
