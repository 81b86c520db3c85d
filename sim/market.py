"""A market: checked prices for one or more symbols on one calendar."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .feeds import Feed

Floats = NDArray[np.float64]

FIELDS = ("open", "high", "low", "close", "volume")
OPEN, HIGH, LOW, CLOSE, VOLUME = range(5)


@dataclass(frozen=True, eq=False, repr=False)
class Market:
    """What `load` returns. Nothing writes to its arrays, so any number of runs can share it."""

    symbols: tuple[str, ...]
    times: NDArray[np.datetime64]
    """The union of the symbols' bars: rising, unique, naive `datetime64[us]`. Daily and longer
    bars are the exchange's own dates at midnight."""
    bars: Floats
    """C-contiguous `[symbol, field, time]`, fields as in `FIELDS`. All four prices are NaN where a
    symbol has no bar, and positive elsewhere. Given closes only, all four are the close. Unknown
    volume is NaN."""
    dividends: Floats | None = None
    """`[symbol, time]`: cash a share on the ex-date, else 0. Only what prices do not include."""
    splits: Floats | None = None
    """`[symbol, time]`: new shares for each old one on the ex-date, else 1. Only for raw prices."""
    adjustments: Floats | None = None
    """`[symbol, time]`: adjusted close over close, for symbols with no record of their dividends
    and splits; 1 for the others. A run scales prices by it, anchored at its first bar."""
    features: Mapping[str, Floats] = field(default_factory=dict[str, Floats])
    """Extra numeric columns, each `[symbol, time]`."""
    feeds: Mapping[str, Feed] = field(default_factory=dict[str, Feed])
    benchmark: "Market | None" = None
    """One symbol on its own calendar, to measure alpha and beta against. It is not traded."""
    source: str = "DataFrame"
    """Where the prices came from, in a few words for a results table. Never a full path."""

    @property
    def intraday(self) -> bool:
        return bool((self.times != self.times.astype("datetime64[D]")).any())

    def closing_times(self) -> NDArray[np.datetime64]:
        """The moment, in UTC, at which each bar closes. A decision sees feed rows up to it."""
        raise NotImplementedError

    def frame(self, symbol: str) -> pd.DataFrame:
        """One symbol's own bars, by time."""
        bars = self.bars[self.symbols.index(symbol)]
        index = pd.DatetimeIndex(self.times, name="time")
        return pd.DataFrame(bars.T, index=index, columns=FIELDS).dropna(subset="close")
