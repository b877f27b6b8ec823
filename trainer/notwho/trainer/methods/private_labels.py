"""The `private=` argument of the estimators."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from notwho.common.errors import NotwhoError


def private_columns(private: Any, rows: int) -> list[NDArray[np.str_]]:
    """Each private label, from None, one column, a table of columns or a mapping of them."""
    if private is None:
        return []
    if isinstance(private, Mapping):
        return [column for part in private.values() for column in private_columns(part, rows)]
    table = np.asarray(private)
    if table.ndim not in (1, 2) or len(table) != rows:
        raise NotwhoError(
            f"private has shape {table.shape}. Give a label for each of {rows} rows. "
            "Cross-validation divides an array or a DataFrame, but not a mapping."
        )
    if pd.isna(table).any():
        raise NotwhoError("private has missing values. Label those rows, or leave them out.")
    # Each number would be a class of its own, and nothing would be hidden.
    if table.dtype.kind in "fO" and any(
        isinstance(value, float | np.floating) and value % 1 for value in table.flat
    ):
        raise NotwhoError("private has fractions, not classes. Group them, as with np.digitize.")
    return list(table.astype(np.str_).reshape(rows, -1).T)
