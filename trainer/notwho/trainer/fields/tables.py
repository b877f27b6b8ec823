"""Offline Q-tables: the mean reward of every mask in every state, rounded to int16.

Replaying all masks gives at once what online Q-learning approaches only slowly when the reward
is noisy, and it costs no live message.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from notwho.model.fields import FIELDS
from notwho.node.fields.learner import MASKS

BONUS = 16384  # the reward, in a table's units
ALL_MASKS = np.arange(MASKS)
_LOWEST = -32768
_BITS = ALL_MASKS[:, None] >> np.arange(len(FIELDS)) & 1


@dataclass(frozen=True)
class Prices:
    """What one node pays for each field (cost and privacy price), and earns for a success."""

    fields: tuple[float, ...]
    reward: float
    never: int = 0

    @property
    def of_masks(self) -> NDArray[np.float64]:
        return np.asarray(_BITS @ self.fields, np.float64)

    @property
    def points(self) -> tuple[int, ...]:
        """Each field's price in a table's units."""
        return tuple(int(np.clip(round(p * BONUS / self.reward), 1, 1 << 16)) for p in self.fields)


def accepted(needs: int) -> NDArray[np.bool_]:
    """For each mask, whether a receiver with these needs takes it."""
    return np.asarray(ALL_MASKS & needs == needs)


def q_table(prices: Prices, success: NDArray[np.float64]) -> NDArray[np.int16]:
    """From the share of messages that succeed, states by masks."""
    rewards = prices.reward * success - prices.of_masks
    rewards[:, ALL_MASKS & prices.never != 0] = -np.inf
    table = np.rint(np.maximum(rewards * BONUS / prices.reward, _LOWEST))
    # Rounding must not turn a narrow win into a tie.
    states, best = np.arange(len(table)), rewards.argmax(axis=1)
    table[states, best] += (table == table[states, best, None]).sum(axis=1) > 1
    return table.astype(np.int16)
