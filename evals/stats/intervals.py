"""Return, Sharpe ratio and drawdown, each with the range that luck alone leaves open."""

from dataclasses import dataclass

import numpy as np

from ...sim.market import Floats
from .bootstrap import FEWEST_DAYS, Blocks, blocks, sharpe_difference
from .tracks import Runs, Track, track

_DRAWDOWN_RESAMPLES, _AT_ONCE = 1000, 50


@dataclass(frozen=True)
class Interval:
    """A figure with its confidence interval.

    `low` and `high` are None with too few days, and `value` too if the figure is undefined.
    """

    value: float | None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Intervals:
    """An agent's main figures over `days` days, with its runs averaged day by day."""

    total_return: Interval
    annual_return: Interval
    sharpe: Interval
    max_drawdown: Interval
    days: int


def _drawdowns(growth: Floats, own: Track) -> Floats:
    """Each path's deepest fall. No fall goes on across a gap between the periods of `own`."""
    deepest = np.zeros(len(growth))
    for part in np.split(growth, np.flatnonzero(np.diff(own.stretch)) + 1, axis=1):
        levels = part.cumsum(axis=1)
        peaks = np.maximum(np.maximum.accumulate(levels, axis=1), 0)
        deepest = np.minimum(deepest, (levels - peaks).min(axis=1))
    return -np.expm1(deepest) + 0.0


def _resampled_drawdowns(own: Track, drawn: Blocks) -> Floats:
    paths, days, found = own.paths, len(own), np.empty(_DRAWDOWN_RESAMPLES)
    wrapped = np.concatenate([paths, paths[:, : drawn.size - 1]], axis=1)
    windows = np.lib.stride_tricks.sliding_window_view(wrapped, drawn.size, axis=1)
    for rows in np.arange(_DRAWDOWN_RESAMPLES).reshape(-1, _AT_ONCE):
        growth = windows[rows[:, None] % len(paths), drawn.starts[rows]]
        found[rows] = _drawdowns(growth.reshape(len(rows), -1)[:, :days], own)
    return found


def intervals(runs: Runs, *, confidence: float = 0.95, seed: int = 0) -> Intervals:
    """Block bootstrap intervals. Returns and drawdowns are fractions, and Sharpe is yearly."""
    own = track(runs)
    against_zero = sharpe_difference(own, confidence=confidence, seed=seed)
    sharpe = own.sharpe
    if not (days := len(own)):
        return Intervals(Interval(0.0), Interval(None), Interval(None), Interval(0.0), 0)
    growth, drawdown = [own.growth.mean()], [_drawdowns(own.paths, own).mean()]
    if days >= FEWEST_DAYS:
        drawn, ends = blocks(days, seed), [(1 - confidence) / 2, (1 + confidence) / 2]
        growth.extend(np.quantile(drawn.means(drawn.sums(own.growth[None])), ends))
        drawdown.extend(np.quantile(_resampled_drawdowns(own, drawn), ends))
    return Intervals(
        Interval(*np.expm1(np.multiply(growth, days)).tolist()),
        Interval(*np.expm1(np.multiply(growth, own.days_a_year)).tolist()),
        Interval(None) if sharpe is None else Interval(sharpe, against_zero.low, against_zero.high),
        Interval(*map(float, drawdown)),
        days,
    )
