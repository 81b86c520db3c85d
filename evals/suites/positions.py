"""What a run held on each bar, worked out from its fills."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...sim import Result
from ...sim.bar_data import BarData
from ...sim.market import CLOSE, Floats
from ..runs.result import Run


@dataclass(frozen=True)
class Positions:
    """A run's weights on every bar, and the fills that changed them."""

    weights: Floats
    """`[symbol, bar]`: the signed share of equity at each close."""
    moves: list[tuple[int, int, float]]
    """For each fill: its bar, its symbol, and the signed weight that it left, at its own price."""


def positions(run: Run | Result, bar_data: BarData) -> Positions:
    """What `run` held. `bar_data` has the prices that it traded on."""
    equity: Floats = run.equity["equity"].to_numpy(float)
    symbols, span = bar_data.market.symbols, slice(bar_data.first, bar_data.first + len(equity))
    fills = run.fills
    shape = len(symbols), len(equity)
    if fills.empty:
        return Positions(np.zeros(shape), [])
    # Counted in shares of the first bar, so that a split changes no holding.
    splits = (
        np.ones(shape)
        if bar_data.market.splits is None
        else bar_data.market.splits[:, span].cumprod(1)
    )
    closes = np.nan_to_num(_fill_forward(bar_data.bars[:, CLOSE, span] * splits))
    bars = pd.Index(bar_data.times[span]).get_indexer(pd.Index(fills["time"]))
    rows = pd.Index(symbols).get_indexer(pd.Index(fills["symbol"]))
    factors = splits[rows, bars]
    signs = np.where(fills["side"] == "buy", 1, -1)
    traded: pd.Series[float] = pd.Series(fills["shares"].to_numpy(float) * signs / factors)
    trade_ids = fills["trade_id"].to_numpy(int)
    held = np.array(traded.groupby(trade_ids).cumsum(), float)
    # A split pays out the fraction of a share, so a closed trade's fills need not sum to zero.
    exits = run.trades["exit_time"].to_numpy("datetime64[us]")[trade_ids]
    held[~pd.Index(trade_ids).duplicated("last") & (exits == bar_data.times[span][bars])] = 0
    prices = fills["price"].to_numpy(float) * factors
    last = ~pd.Index(bars * len(symbols) + rows).duplicated("last")
    shares = np.full(shape, np.nan)
    shares[rows[last], bars[last]] = held[last]
    since_fill = (held * (closes[rows, bars] - prices))[last]
    at_fills = equity - np.bincount(bars[last], since_fill, len(equity))
    weights = _share_of(np.nan_to_num(_fill_forward(shares)) * closes, equity)
    left = _share_of(held * prices, at_fills[bars])
    return Positions(weights, list(zip(bars.tolist(), rows.tolist(), left.tolist(), strict=True)))


def _fill_forward(values: Floats) -> Floats:
    places = np.arange(int(values.shape[1]))
    latest = np.maximum.accumulate(np.where(np.isnan(values), 0, places), 1)
    return np.take_along_axis(values, latest, 1)


def _share_of(values: Floats, equity: Floats) -> Floats:
    return values / np.where(equity > 0, equity, np.inf)
