"""The paper's measures on pairs of codes, and its diagnostics of a map.

v⁺ is max(v, 0), and v⁻ is max(−v, 0). The paper's dissimilarity is similarity(a, −b).
The measures sum over the last axis, and broadcast over the others.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def similarity(a: Floats, b: Floats) -> Floats:
    """Σ a⁺b⁺ + a⁻b⁻: the overlap where the signs agree."""
    return np.asarray(np.maximum(a * b, 0).sum(axis=-1))


def strength(a: Floats, b: Floats) -> Floats:
    """Σ a²b²: the energy on the shared support."""
    return np.asarray(np.square(a * b).sum(axis=-1))


def condition_number(weights: Floats) -> float:
    """κ, the largest singular value over the smallest."""
    return float(np.linalg.cond(weights))


def mutual_coherence(weights: Floats) -> float:
    """μ, the mean squared cosine between two rows. A row of zeros has no angle and is left out."""
    lengths = np.linalg.norm(weights, axis=1)
    live = lengths > 1e-12 * lengths.max()
    rows = weights[live] / lengths[live, None]
    count = len(rows)
    if count < 2:
        return 0.0
    gram = rows @ rows.T if count <= rows.shape[1] else rows.T @ rows  # both have the same norm
    return max(float(np.square(gram).sum() - count) / (count * (count - 1)), 0.0)
