"""The `private=` argument of the estimators."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from notwho.model.errors import NotwhoError


def private_columns(private: Any, rows: int) -> list[NDArray[np.str_]]:
    """Each private label, from None, one column, a table of columns or a mapping of them."""
    if private is None:
        return []
    if isinstance(private, Mapping):
        return [column for part in private.values() for column in private_columns(part, rows)]
    table = np.asarray(private).astype(np.str_)
    if table.ndim not in (1, 2) or len(table) != rows:
        raise NotwhoError(f"private has shape {table.shape}. Give a label for each of {rows} rows.")
    return list(table.reshape(rows, -1).T)
