"""The host's decision when nodes choose what to send."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from . import messages
from .events import EVENT, NORMAL, Centre
from .parts import Integers

if TYPE_CHECKING:
    from .schema import Model

_UNKNOWN = -1


def decide(
    model: "Model",
    values: NDArray[np.float64],
    from_codes: Callable[[NDArray[np.float64]], Integers],
) -> Integers:
    """A class for each row. `from_codes` is the decision on the columns of an unfiltered model.

    A centralised detector has state, so it must be given whole stretches, in order.
    """
    if model.events and not messages.raises_alarms(model):
        centre = Centre(model)
        classes = [EVENT if centre.step(row) else NORMAL for row in values]
        return np.where(np.isnan(values).all(axis=1), _UNKNOWN, np.array(classes, np.int64))
    codes = messages.codes(model, values)
    if model.events:
        return from_codes(codes)
    parts = messages.split(model, values)
    sent_code = np.column_stack([~np.isnan(p[:, messages.value_at(model).start]) for p in parts])
    decisions = np.column_stack([part[:, messages.EVENT_AT] for part in parts])
    detected = np.full(len(values), _UNKNOWN)
    if (some := sent_code.any(axis=1)).any():
        detected[some] = from_codes(codes[some])
    return combine(detected, sent_code, np.nan_to_num(decisions, nan=_UNKNOWN).astype(np.int64))


def combine(detected: Integers, sent_code: NDArray[np.bool_], decisions: Integers) -> Integers:
    """A vote, on windows by senders. A node that sent its code votes for what the host detected
    from the codes, and any other for its own decision. A tie goes to the host.
    """
    votes = np.where(sent_code, detected[:, None], decisions)
    support = 2 * (votes[:, :, None] == votes[:, None, :]).sum(axis=2) + sent_code
    winner = np.where(votes == _UNKNOWN, 0, support).argmax(axis=1)
    return np.asarray(votes[np.arange(len(votes)), winner])
