"""The attackers. Each learns from examples and gives class probabilities under a uniform prior.

Equal examples are merged and weighted first, which makes few-valued codes cheap to attack.
Attackers whose cost grows faster than their data learn from a bounded sample.
"""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestNeighbors
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from .views import Matrix, View

Scores = NDArray[np.float64]

_MOST_EXAMPLES = 40_000
_KERNEL_EXAMPLES = 2000
_NEIGHBOUR_EXAMPLES = 5000
_NET_EXAMPLES = 3000
_NEIGHBOURS = 15
_FEW_EXAMPLES = 100


class Examples(NamedTuple):
    rows: Matrix
    secret: NDArray[np.intp]  # every class from 0 up occurs
    copies: NDArray[np.float64]

    @property
    def weight(self) -> NDArray[np.float64]:
        """Counts, scaled so that every class weighs the same."""
        sizes = np.bincount(self.secret, self.copies)
        weight: NDArray[np.float64] = self.copies * (sizes.mean() / sizes)[self.secret]
        return weight

    def at_most(self, limit: int) -> "Examples":
        if len(self.rows) <= limit:
            return self
        order = np.random.default_rng(0).permutation(len(self.rows))
        share = max(limit // (int(self.secret.max()) + 1), 1)
        keep = np.concatenate(
            [order[self.secret[order] == kind][:share] for kind in np.unique(self.secret)]
        )
        return Examples(self.rows[keep], self.secret[keep], self.copies[keep])


def distinct(rows: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """One position for each different row, and each row's index among those."""
    whole = np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}").ravel()
    _, first, index = np.unique(whole, return_index=True, return_inverse=True)
    return first, index


def _standardised(learn: Examples, test: Matrix) -> tuple[Matrix, Matrix]:
    scaler = StandardScaler().fit(learn.rows.astype(np.float64), sample_weight=learn.copies)
    return scaler.transform(learn.rows), scaler.transform(test)


def _regress(rows: Matrix, learn: Examples, test: Matrix) -> Scores:
    fitted = LogisticRegression(max_iter=300).fit(rows, learn.secret, sample_weight=learn.weight)
    return np.asarray(fitted.predict_proba(test), dtype=np.float64)


def linear(learn: Examples, test: Matrix) -> Scores:
    rows, test = _standardised(learn, test)
    return _regress(rows, learn, test)


def whitened(learn: Examples, test: Matrix) -> Scores:
    """Whitening undoes any invertible linear map, however much it shrinks a direction."""
    rows, test = _standardised(learn, test)
    weighted = rows * np.sqrt(learn.copies / learn.copies.sum())[:, None]
    variances, axes = np.linalg.eigh(weighted.T @ weighted)
    real = variances > 1e-10
    if not real.any():
        return table(learn, test)
    basis = axes[:, real] / np.sqrt(variances[real])
    return _regress(rows @ basis, learn, test @ basis)


def kernel(learn: Examples, test: Matrix) -> Scores:
    learn = learn.at_most(_KERNEL_EXAMPLES)
    rows, test = _standardised(learn, test)
    # Scaled to the distinct examples: a weight of hundreds would stall the solver.
    weight = learn.weight / learn.weight.mean()
    machine = SVC(C=3, gamma=1 / rows.shape[1]).fit(rows, learn.secret, sample_weight=weight)
    margins = machine.decision_function(test)
    if margins.ndim == 1:
        margins = np.column_stack([-margins, margins])
    return np.asarray(softmax(margins, axis=1))


def trees(learn: Examples, test: Matrix) -> Scores:
    leaf = min(2.5 / learn.copies.sum(), 0.25)  # about three windows
    size = 100 if len(learn.rows) > _FEW_EXAMPLES else 20  # few rows leave little to average over
    forest = ExtraTreesClassifier(size, min_weight_fraction_leaf=leaf, random_state=0)
    forest.fit(learn.rows, learn.secret, sample_weight=learn.weight)
    return np.asarray(forest.predict_proba(test))


def _tallies(learn: Examples, place: NDArray[np.intp], places: int) -> Scores:
    tallies = np.zeros((places, learn.secret.max() + 1))
    np.add.at(tallies, (place, learn.secret), learn.weight)
    return tallies


def neighbours(learn: Examples, test: Matrix) -> Scores:
    learn = learn.at_most(_NEIGHBOUR_EXAMPLES)
    rows, test = _standardised(learn, test)
    first, place = distinct(learn.rows)
    index = NearestNeighbors(n_neighbors=min(_NEIGHBOURS, len(first)), algorithm="brute")
    near = index.fit(rows[first]).kneighbors(test, return_distance=False)
    counts = np.bincount(place, learn.copies)[near]
    needed = np.cumsum(counts, axis=1) - counts < _NEIGHBOURS
    votes = np.einsum("tn,tnk->tk", needed, _tallies(learn, place, len(first))[near])
    return np.asarray(votes / votes.sum(axis=1, keepdims=True))


def net(learn: Examples, test: Matrix) -> Scores:
    rows, test = _standardised(learn, test)
    weight = learn.weight
    size = int(min(_NET_EXAMPLES, 2 * learn.copies.sum()))
    drawn = np.random.default_rng(0).choice(len(rows), size, p=weight / weight.sum())
    drawn = np.concatenate([drawn, np.unique(learn.secret, return_index=True)[1]])
    network = MLPClassifier(
        (64,), alpha=0.01, learning_rate_init=0.005, max_iter=40, tol=1e-3, random_state=0
    )
    network.fit(rows[drawn], learn.secret[drawn])
    return np.asarray(network.predict_proba(test), dtype=np.float64)


def table(learn: Examples, test: Matrix) -> Scores:
    """Who sent exactly this before? It catches rare codes, and any pattern across nodes."""
    first, place = distinct(np.vstack([learn.rows, test]))
    tallies = _tallies(learn, place[: len(learn.rows)], len(first))[place[len(learn.rows) :]] + 0.5
    return np.asarray(tallies / tallies.sum(axis=1, keepdims=True))


class Attacker(NamedTuple):
    name: str
    method: Callable[[Examples, Matrix], Scores]
    form: Literal["compact", "expanded", "undone"]


LINEAR = Attacker("linear", linear, "expanded")
TREES = Attacker("trees", trees, "compact")
TABLE = Attacker("look-up table", table, "compact")
QUICK = (LINEAR, TREES, Attacker("trees on single values", trees, "expanded"), TABLE)
EVERY = (
    *QUICK,
    Attacker("linear after whitening", whitened, "compact"),
    Attacker("kernel SVM", kernel, "compact"),
    Attacker("nearest neighbours", neighbours, "compact"),
    Attacker("neural net", net, "compact"),
    Attacker("trees after undoing the model", trees, "undone"),
    Attacker("kernel SVM after undoing the model", kernel, "undone"),
)


def guesses(
    attackers: Sequence[Attacker], learn: View, secret: NDArray[np.intp], test: View
) -> dict[str, Scores]:
    """Each attacker's probabilities for the test rows. Those with nothing new to see sit out."""
    found: dict[str, Scores] = {}
    tried = set()
    for name, method, form in attackers:
        rows, asked = getattr(learn, form), getattr(test, form)
        if rows is None or (method, id(rows)) in tried:
            continue
        tried.add((method, id(rows)))
        first, index = distinct(np.column_stack([distinct(rows)[1], secret]))
        examples = Examples(rows[first], secret[first], np.bincount(index).astype(np.float64))
        first, index = distinct(asked)
        with warnings.catch_warnings():
            # A bounded effort is part of each attacker, and so is a label with many values.
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "The number of unique classes")
            found[name] = method(examples.at_most(_MOST_EXAMPLES), asked[first])[index]
    return found
