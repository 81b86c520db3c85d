"""A run's scores and holdings from each decision to the next, beside the returns that followed."""

import json
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...sim import Result, Settings, calendar
from ...sim.bar_data import BarData
from ...sim.market import CLOSE, OPEN, Floats
from ...sim.proposals import PLACED_ORIGINS
from ..runs.result import Run
from ..stats.forecasts import Forecasts, ForecastSource, past_rankings
from ..stats.styles import market_returns, symbol_returns

_VOLATILITY_HALF_LIFE, _FEWEST_RETURNS = 20, 5
_MOST_SCORE = 1e100
"""Squares of larger ones would overflow."""
_MOST_BARS_MISSED = 5
"""A symbol with no bar for longer is halted or delisted, and is left out until it has one."""


class DecisionWindows:
    """The windows of a run that was meant to last `bars` bars. `weights` are its `Positions`'.

    `starts` and `ends` count bars from the run's first.
    """

    def __init__(self, run: Run | Result, bar_data: BarData, weights: Floats, bars: int) -> None:
        self._run, self._bar_data, self._weights = run, bar_data, weights
        self._span = slice(bar_data.first, bar_data.first + bars)
        self._ids: NDArray[np.int64] = run.decisions["decision_id"].to_numpy(int)
        every = Settings.of(every=run.record.every if isinstance(run, Run) else run.every).every
        due = calendar.schedule(bar_data.times, bar_data.first, every or 1)[self._span]
        # A window that a trigger ends would be chosen by its own outcome, so each bar is one.
        if not due[self._ids].all():
            due[:] = True
        edges = np.union1d(np.flatnonzero(due), [bars - 1])
        self.starts, self.ends = edges[:-1], edges[1:]
        self.decisions = np.maximum(self._ids.searchsorted(self.starts, "right") - 1, 0)
        """For each window, the row of the latest decision."""

    def holdings(self, *, from_open: bool) -> Forecasts:
        """Each symbol's weight as its latest trade left it, since drifting is no decision.

        With `from_open` a window starts at the next open, once market orders have filled. Limit
        and stop orders count from the next window: the window's own prices decide their fills.
        """
        run, weights = self._run, self._weights
        fills, times = run.fills, self._bar_data.times[self._span]
        bars = times.searchsorted(fills["time"].to_numpy(times.dtype))
        rows = pd.Index(self._bar_data.market.symbols).get_indexer(pd.Index(fills["symbol"]))
        traded = np.zeros(weights.shape, bool)
        traded[rows, bars] = True
        at = np.minimum(self.starts, weights.shape[1] - 1)
        values = np.take_along_axis(weights, np.maximum(_latest(traded)[:, at], 0), 1)
        if from_open and len(fills):
            orders, own = run.orders, fills["order_id"].to_numpy(int)
            plain = (orders["type"] == "market") & orders["origin"].isin(PLACED_ORIGINS)
            early = orders["time"].to_numpy(times.dtype)[own] < times[bars]
            kept = plain.to_numpy(bool)[own] & early & np.isin(bars - 1, self.starts)
            shares = fills["shares"].to_numpy(float) * np.where(fills["side"] == "buy", 1, -1)
            rows, bars, (opens, closes) = rows[kept], bars[kept], self._prices
            # The close before, in the shares of the fill: a split may lie between them.
            price = self._bar_data.bars[rows, OPEN, self._span.start + bars]
            price *= closes[rows, bars - 1] / opens[rows, bars]
            equity = run.equity["equity"].to_numpy(float)[bars - 1]
            windows = self.starts.searchsorted(bars - 1)
            values[rows, windows] = weights[rows, bars - 1]
            added = shares[kept] * price / np.where(equity > 0, equity, np.inf)
            np.add.at(values, (rows, windows), np.nan_to_num(added))
        return self._forecasts("holdings", values.T.round(9), from_open)

    def scores(self, *, from_open: bool) -> Forecasts | None:
        """Scores stand until the next proposal or error. None if the run has none."""
        decisions = self._run.decisions
        proposals = decisions["proposal"]
        stated = np.flatnonzero(proposals.str.contains('"scores": {', regex=False, na=False))
        if not len(stated):
            return None
        symbols = self._bar_data.market.symbols
        values = np.full((len(decisions), len(symbols)), np.nan)
        for row, text in zip(stated, proposals.iloc[stated], strict=True):
            scores: dict[str, float] = json.loads(text).get("scores", {})
            values[row] = [scores.get(symbol, np.nan) for symbol in symbols]
        spoke = (proposals.notna() | (decisions["status"] == "error")).to_numpy(bool)
        rows = np.maximum(_latest(spoke), 0)[self.decisions]
        return self._forecasts("scores", values[rows].clip(-_MOST_SCORE, _MOST_SCORE), from_open)

    @cached_property
    def _prices(self) -> tuple[Floats, Floats]:
        """`[symbol, bar]`: opens and closes with dividends. A gap has the last close."""
        bar_data = self._bar_data
        opens, closes = np.empty((2, len(bar_data.bars), self._span.stop - self._span.start))
        for row, series in enumerate(map(bar_data.series, range(len(bar_data.bars)))):
            closes[row] = series.on_calendar(series.bars[CLOSE])[self._span]
            own = series.on_calendar(series.bars[OPEN])[self._span]
            opens[row] = np.where(series.present[self._span], own, closes[row])
        return opens, closes

    @cached_property
    def _past(self) -> tuple[NDArray[np.bool_], list[Floats], Floats]:
        """When each window begins: the listed symbols, their rankings, the market's volatility."""
        bar_data, year = self._bar_data, self._bar_data.bars_a_year
        history = slice(max(0, bar_data.first - round(year) - _MOST_BARS_MISSED), self._span.stop)
        returns = symbol_returns(bar_data)[:, history]
        at = self.starts + bar_data.first - history.start
        last_bar = _latest(~np.isnan(bar_data.bars[:, CLOSE, history]))[:, at]
        listed = (last_bar >= 0) & (at - last_bar <= _MOST_BARS_MISSED)
        squares = np.where(np.isnan(returns).all(axis=0), np.nan, market_returns(returns) ** 2)
        recent = pd.Series(squares).ewm(halflife=_VOLATILITY_HALF_LIFE, min_periods=_FEWEST_RETURNS)
        volatility = np.sqrt(recent.mean().to_numpy(float)[at] * (self.ends - self.starts))
        return listed.T, past_rankings(returns, at, year) if len(returns) > 1 else [], volatility

    def _forecasts(self, source: ForecastSource, values: Floats, from_open: bool) -> Forecasts:
        (opens, closes), (listed, rankings, volatility) = self._prices, self._past
        prices = np.column_stack([opens[:, 1:], closes[:, -1]]) if from_open else closes
        returns = np.where(listed, (prices[:, self.ends] / prices[:, self.starts] - 1).T, np.nan)
        times = self._bar_data.times[self._span]
        latest = _latest(~np.isnan(self._bar_data.bars[:, CLOSE, self._span]))
        closed = (latest[:, np.minimum(self.ends + from_open, len(times) - 1)] <= self.starts).T
        starts, ends = times[self.starts], times[self.ends]
        return Forecasts(source, starts, ends, values, returns, rankings, volatility, closed)


def _latest(marked: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Along the last axis, the latest marked place so far, or -1."""
    return np.maximum.accumulate(np.where(marked, np.arange(int(marked.shape[-1])), -1), axis=-1)
