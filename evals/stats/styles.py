"""Each symbol's beta, volatility, momentum and reversal, as they were known at each close."""

import importlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...sim.bar_data import BarData
from ...sim.market import CLOSE, Floats
from .ranks import centred_ranks

STYLES = ("beta", "volatility", "momentum", "reversal")
_FEWEST_RETURNS = 5


def symbol_returns(bar_data: BarData) -> Floats:
    """`[symbol, bar]`, warm-up included: the return from close to close, with dividends.

    It is NaN where a symbol has no bar, and on its first. The bar after a gap has the whole move.
    """
    returns = np.full((len(bar_data.bars), len(bar_data.times)), np.nan)
    for index, row in enumerate(returns):
        series = bar_data.series(index)
        closes = series.bars[CLOSE]
        row[np.flatnonzero(series.present)[1:]] = closes[1:] / closes[:-1] - 1
    return returns


def market_returns(returns: Floats) -> Floats:
    """`[bar]`: the mean return of the symbols that have one, or 0 if none has."""
    return np.nansum(returns, axis=0) / np.maximum((~np.isnan(returns)).sum(axis=0), 1)


@dataclass(frozen=True, eq=False)
class Styles:
    """Each is `[symbol, bar]`, and uses the returns up to that bar's close and none after it.

    A short history gives what it has. A figure is NaN where its window has under five returns.
    """

    beta: Floats
    """Against the mean of the symbols, over a year."""
    volatility: Floats
    """The standard deviation of one bar's return, over a quarter."""
    momentum: Floats
    """The mean log return over a year, without its last month."""
    reversal: Floats
    """The mean log return over the last month."""

    def scores(self, bars: slice | NDArray[np.intp] = slice(None)) -> Floats:
        """`[bar, symbol, style]` on some `bars`: the normal scores of each of `STYLES`."""
        each = (normal_scores(getattr(self, name)[:, bars].T) for name in STYLES)
        return np.stack(list(each), axis=-1)


def styles(returns: Floats, bars_a_year: float = 252.0) -> Styles:
    """The styles of `[symbol, bar]` returns, which are NaN where a symbol has none."""
    year, quarter, month = (max(_FEWEST_RETURNS, round(bars_a_year / n)) for n in (1, 4, 12))
    known = ~np.isnan(returns)
    own, market = np.where(known, returns, 0), known * market_returns(returns)
    counts = known.cumsum(axis=1, dtype=float)

    def mean(values: Floats, window: int, skip: int = 0) -> Floats:
        count = _within(counts, window, skip)
        total = _within(values.cumsum(axis=1), window, skip)
        return total / np.where(count >= _FEWEST_RETURNS, count, np.nan)

    drift, square = mean(market, year), mean(market**2, year)
    spread = square - drift**2
    beta = mean(own * market, year) - mean(own, year) * drift
    beta /= np.where(spread > 1e-9 * square, spread, np.nan)
    variance = mean(own**2, quarter) - mean(own, quarter) ** 2
    logs = np.log1p(own)
    return Styles(
        beta, np.sqrt(np.maximum(variance, 0)), mean(logs, year, month), mean(logs, month)
    )


def _within(totals: Floats, window: int, skip: int) -> Floats:
    """From running totals to the sum of the last `window` bars, without the last `skip`."""
    sums, bars = np.zeros(totals.shape), totals.shape[1]
    sums[:, skip:] = totals[:, : max(0, bars - skip)]
    sums[:, window:] -= totals[:, : max(0, bars - window)]
    return sums


def normal_scores(values: Floats) -> Floats:
    """Ranks along the last axis, as quantiles of the normal distribution.

    Ties share their mean rank. NaN is left out of the ranking and gets 0, the middle score.
    """
    special: Any = importlib.import_module("scipy.special")
    rows = values.reshape(-1, values.shape[-1])
    counts = np.maximum((~np.isnan(rows)).sum(axis=1, keepdims=True), 1)
    return special.ndtri(0.5 + centred_ranks(rows) / counts).reshape(values.shape)
