"""Drawing a long series with few points."""

from typing import Protocol, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray


class _Rows(Protocol):
    def __len__(self) -> int: ...
    def __getitem__(self, rows: slice, /) -> Self: ...


R = TypeVar("R", bound=_Rows)


def outline(values: ArrayLike, most: int) -> NDArray[np.intp]:
    """About `most` indices that keep a line's shape: its ends, and each stretch's high and low."""
    values = np.asarray(values, float)
    if len(values) <= most:
        return np.arange(len(values))
    width = -(-len(values) // (most // 2))
    padded = np.pad(values, (0, -len(values) % width), "edge").reshape(-1, width)
    starts, missing = np.arange(len(padded)) * width, np.isnan(padded)
    lows = starts + np.where(missing, np.inf, padded).argmin(1)
    highs = starts + np.where(missing, -np.inf, padded).argmax(1)
    return np.unique(np.concatenate([[0, len(values) - 1], lows, highs]))


def spread(rows: R, most: int) -> R:
    """At most `most` of a list's or a table's rows, at even steps."""
    return rows[:: max(1, -(-len(rows) // most))]
