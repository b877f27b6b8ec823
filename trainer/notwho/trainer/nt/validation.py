"""Holding out part of the training samples, to choose settings by."""

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import pairwise_distances

from .codes import Groups, Indices
from .measures import Floats

FOLDS = 3


def folds(labels: Indices, groups: Indices | None, random: np.random.RandomState) -> Indices:
    """A fold for each sample, or -1 for one that is never held out: the only one of its class.

    Within a class, a group (a person, a recording) stays in one fold, as overlapping windows on
    both sides would flatter every setting. A class that has one group is cut into runs.
    """
    fold = np.full(len(labels), -1, dtype=np.intp)
    if groups is not None:
        groups = random.permutation(groups.max() + 1)[groups]
    for members in Groups(labels).members:
        if len(members) < 2:
            continue
        if groups is None:
            fold[random.permutation(members)] = np.arange(len(members)) % FOLDS
            continue
        names, ranks = np.unique(groups[members], return_inverse=True)
        runs = np.arange(len(members)) * FOLDS // len(members)
        fold[members] = ranks % FOLDS if len(names) > 1 else runs
    return fold


def thinned(labels: Indices, limit: int) -> Indices:
    """About `limit` samples at most, evenly spaced within each class, and two or more of each."""
    classes = Groups(labels).members
    share = max(limit // len(classes), 2)
    kept = [m[np.linspace(0, len(m) - 1, min(share, len(m))).astype(int)] for m in classes]
    return np.sort(np.concatenate(kept))


def balanced_mean(values: NDArray[np.generic], labels: Indices) -> float:
    return float(np.mean([values[labels == label].mean() for label in np.unique(labels)]))


def nearest_neighbour_credit(
    gallery: Floats, gallery_labels: Indices, queries: Floats, labels: Indices
) -> Floats:
    """For each query, 1 if 1-NN is clearly right and 0 if clearly wrong, with a narrow ramp.

    Plain accuracy ties or flickers on a few hundred samples; the ramp ranks by margin too.
    """
    distances = pairwise_distances(queries, gallery)
    same = labels[:, None] == gallery_labels
    right = np.where(same, distances, np.inf).min(axis=1)
    wrong = np.where(same, np.inf, distances).min(axis=1)
    margin = (wrong - right) / (wrong + right + 1e-12)
    return np.asarray(np.clip(0.5 + 10 * margin, 0, 1))
