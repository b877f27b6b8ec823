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


def evenly(members: Indices, count: int) -> Indices:
    places = np.linspace(0, len(members) - 1, min(count, len(members))).astype(np.intp)
    return np.take(members, places)


def thinned(labels: Indices, limit: int) -> Indices:
    """All samples if there are at most `limit`, or about that many, evenly from every class."""
    if len(labels) <= limit:
        return np.arange(len(labels))
    classes = Groups(np.unique(labels, return_inverse=True)[1]).members
    share = max(limit // len(classes), 2)
    return np.sort(np.concatenate([evenly(members, share) for members in classes]))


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
