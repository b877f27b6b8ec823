"""One step on one precoder, inside its constraint set (line 4 of Algorithms 4 and 5).

Each geometry minimises ⟨gradient, H⟩ + distance(H, G) / t over its set, in closed form.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from .dual import Array


class Precoder(NamedTuple):
    matrix: Array
    mirror: Array  # where steps are added: the matrix's logarithm if PSD, else the matrix


@dataclass(frozen=True)
class Unconstrained:
    """Plain gradient steps from a random start (Algorithms 1 and 3)."""

    def start(self, width: int, random: np.random.Generator) -> Precoder:
        matrix = random.normal(size=(width, width)) / np.sqrt(width)
        return Precoder(matrix, matrix)

    def step(self, precoder: Precoder, move: Array) -> Precoder:
        matrix = precoder.matrix + move
        return Precoder(matrix, matrix)

    def distance(self, new: Precoder, old: Precoder) -> float:
        return float(np.sum((new.matrix - old.matrix) ** 2) / 2)


@dataclass(frozen=True)
class Semidefinite:
    """Mirror descent under the entropy of the eigenvalues, from a multiple of the identity."""

    trace: float | None  # None: the width, which keeps the signal's size from layer to layer

    def start(self, width: int, random: np.random.Generator) -> Precoder:
        eigenvalue = (self.trace or width) / width
        return Precoder(eigenvalue * np.eye(width), np.log(eigenvalue) * np.eye(width))

    def step(self, precoder: Precoder, move: Array) -> Precoder:
        """Proposition 1. On the logarithm, keeping to the trace is a shift of the eigenvalues."""
        mirror = precoder.mirror + (move + move.T) / 2
        logs, axes = np.linalg.eigh(mirror)
        excess = max(float(logsumexp(logs)) - np.log(self.trace or len(logs)), 0)
        return Precoder(
            (axes * np.exp(logs - excess)) @ axes.T, mirror - excess * np.eye(len(logs))
        )

    def distance(self, new: Precoder, old: Precoder) -> float:
        relative = np.vdot(new.matrix, new.mirror - old.mirror)
        return float(relative - np.trace(new.matrix) + np.trace(old.matrix))
