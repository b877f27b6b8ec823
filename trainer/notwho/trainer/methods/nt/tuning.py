"""How the features are scaled and whitened, and the choice of both by validation."""

from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import validation
from .codes import Groups, Indices, Penalties, self_assigned, soft_threshold
from .descent import Descent
from .maps import MapProblem
from .measures import Floats

SCALINGS = ("shared", "each", "within")
_WHITENINGS = (1.0, 0.1, 10.0, 0.01)  # the first wins a tie
_REFINEMENTS = (0.3, 3.0)
_SHRINKAGE = 0.1  # of the covariance within classes, towards a multiple of the identity
# Validation fits many models, so each is kept small.
_SAMPLES = 1500
_SIZE = 128
_ITERATIONS = 10


class Setting(NamedTuple):
    scaling: str
    whitening: float


def scaler(centred: Floats, labels: Indices, scaling: str) -> Floats:
    """A square matrix S such that `centred @ S` has a mean variance of one."""
    spread = centred.std(axis=0)
    matrix = np.eye(len(spread))
    if scaling != "shared":
        matrix /= np.where(spread > 1e-12 * np.abs(centred).max(axis=0), spread, np.inf)
    if scaling == "within":
        # The largest directions, which a small map keeps, are then those that part the classes.
        residuals = centred @ matrix
        for members in Groups(labels).members:
            residuals[members] -= residuals[members].mean(axis=0)
        variances, axes = np.linalg.eigh(residuals.T @ residuals / len(residuals))
        variances = (1 - _SHRINKAGE) * variances + _SHRINKAGE * max(variances.mean(), 1e-6)
        matrix = matrix @ (axes / np.sqrt(variances)) @ axes.T
    return np.asarray(matrix / (np.sqrt((centred @ matrix).var(axis=0).mean()) or 1))


@dataclass(frozen=True)
class Trials:
    """Small fits of the discriminative map, judged by 1-NN on the samples that they left out."""

    size: int
    iterations: int
    penalties: Penalties
    volume: float
    self_assigned: bool

    def choose(
        self,
        centred: Floats,
        labels: Indices,
        groups: Indices | None,
        scaling: str,
        whitening: float | str,
        random: np.random.RandomState,
    ) -> Setting:
        """Settles whichever of `scaling` and `whitening` is "auto"."""
        scalings = SCALINGS if scaling == "auto" else (scaling,)
        whitenings = _WHITENINGS if isinstance(whitening, str) else (whitening,)
        settings = [Setting(*pair) for pair in product(scalings, whitenings)]
        kept = validation.thinned(labels, _SAMPLES)
        centred, labels = centred[kept], labels[kept]
        fold = validation.folds(labels, None if groups is None else groups[kept], random)
        if len(settings) == 1 or fold.max() < 0:
            return settings[0]

        def score(setting: Setting) -> float:
            credit = np.zeros(len(labels))
            for part in np.unique(fold[fold >= 0]):
                credit[fold == part] = self._credit(centred, labels, fold == part, setting)
            return validation.balanced_mean(credit[fold >= 0], labels[fold >= 0])

        scores = {setting: score(setting) for setting in settings}
        best = max(scores, key=scores.__getitem__)
        for factor in _REFINEMENTS if len(whitenings) > 1 else ():
            nearby = best._replace(whitening=round(best.whitening * factor, 6))
            scores[nearby] = score(nearby)
        return max(scores, key=scores.__getitem__)

    def _credit(
        self, centred: Floats, labels: Indices, held: NDArray[np.bool_], setting: Setting
    ) -> Floats:
        samples = centred @ scaler(centred[~held], labels[~held], setting.scaling)
        problem = MapProblem.of(samples[~held], setting.whitening, 0, self.volume)
        classes, size = Groups(labels[~held]), min(self.size, _SIZE)
        # A larger code spreads the same energy thinner, so the threshold cuts more of it.
        sparsity = self.penalties.sparsity * np.sqrt(self.size / max(size, samples.shape[1]))
        penalties = replace(self.penalties, sparsity=max(sparsity, self.penalties.sparsity))
        start = np.random.RandomState(0)  # the same for every setting, to compare like with like
        descent = Descent(problem, size, classes, None, penalties, start)
        for _ in range(min(self.iterations, _ITERATIONS)):
            descent.step()
        learned = descent.discriminative
        outputs = samples[held] @ problem.weights(learned.map).T
        if self.self_assigned:
            gallery = learned.codes
            encoder = self_assigned(gallery, np.zeros_like(gallery), classes, classes, penalties)
            queries = encoder.encode(outputs, np.zeros_like(outputs))[0]
        else:
            gallery = soft_threshold(learned.outputs, penalties.sparsity)
            queries = soft_threshold(outputs, penalties.sparsity)
        return validation.nearest_neighbour_credit(gallery, labels[~held], queries, labels[held])
