"""Whether a market was rising or falling, and calm or volatile, as known before each day."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...sim import Market, Settings
from ...sim.bar_data import BarData
from .styles import market_returns, symbol_returns

REGIMES = ("rising, calm", "rising, volatile", "falling, calm", "falling, volatile", "unknown")
_MONTH, _HALF_YEAR = 21, 126


class Regimes:
    """A market's regimes, from the mean return of its symbols.

    It is rising if it gained over the last 126 trading days, and volatile if the standard
    deviation of its last 21 is above the median of all such figures so far. A shorter history
    gives what it has, and under 42 days the regime is unknown.
    """

    def __init__(self, market: Market) -> None:
        growth = np.log1p(market_returns(symbol_returns(BarData(market, Settings()))))[1:]
        self._days, starts = np.unique(market.times[1:].astype("datetime64[D]"), return_index=True)
        daily: pd.Series[float] = pd.Series(np.add.reduceat(growth, starts))
        falling = daily.rolling(_HALF_YEAR, 1).sum().to_numpy(float) <= 0
        swings = daily.rolling(_MONTH).std()
        usual = swings.expanding(_MONTH + 1).median().to_numpy(float)
        volatile, unknown = swings.to_numpy(float) > usual, REGIMES.index("unknown")
        self._after = np.append(unknown, np.where(np.isnan(usual), unknown, 2 * falling + volatile))

    def on(self, days: NDArray[np.datetime64]) -> NDArray[np.intp]:
        """Each day's index in `REGIMES`, from the closes before that day."""
        return self._after[self._days.searchsorted(days.astype("datetime64[D]"))]
