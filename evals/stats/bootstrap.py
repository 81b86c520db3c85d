"""The paired test of two Sharpe ratios: a studentised circular block bootstrap over days."""

import functools
import importlib
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...sim.market import Floats
from .sharpe import NOISE, require_probability, sharpe_ratios
from .tracks import Runs, Track, track

RESAMPLES = 4000
FEWEST_DAYS = 20
"""With fewer days, nothing is tested."""
_MOST_ERRORS = 50
"""An interval of more standard errors has no ends: many resamples missed every day of trading."""


class Blocks:
    """Resamples of `days` days, in blocks as long as the cube root of their number."""

    def __init__(self, days: int, seed: int) -> None:
        from scipy.sparse import csr_array

        self.size = max(1, round(days ** (1 / 3)))
        self.count = days // self.size
        self.days = self.size * self.count
        """The length of a resample, which has whole blocks only."""
        shape = RESAMPLES, -(-days // self.size)
        self.starts = np.random.default_rng(seed).integers(days, size=shape, dtype=np.int32)
        whole = self.starts[:, : self.count].ravel()
        rows = np.arange(0, len(whole) + 1, self.count, dtype=np.int32)
        self._drawn: Any = csr_array((np.ones(len(whole)), whole, rows), (RESAMPLES, days))

    def sums(self, values: Floats) -> Floats:
        """`[series, day]` to the sum of the block that starts on each day."""
        wrapped = np.concatenate([values, values[:, : self.size - 1]], axis=1)
        return np.lib.stride_tricks.sliding_window_view(wrapped, self.size, axis=1).sum(axis=2)

    def means(self, sums: Floats) -> Floats:
        """From block sums to each resample's mean per day, as `[series, resample]`."""
        return (self._drawn @ sums.T).T / self.days


blocks = functools.lru_cache(maxsize=4)(Blocks)


@dataclass(frozen=True)
class Difference:
    """One yearly Sharpe ratio less another, on the days that both have."""

    value: float
    days: int
    days_a_year: float
    low: float | None = None
    high: float | None = None
    error: float | None = None
    """The standard error. It and the interval are None with too few days, and 0 for equal runs.
    The interval is None too where nearly all the days were spent in cash."""
    p_value: float = 1.0
    """Two-sided."""

    @property
    def p_above(self) -> float:
        """The one-sided p-value, which is small when the first ratio is the higher."""
        return self.p_value / 2 if self.value > 0 and self.error else self._p_of_other_side()

    @property
    def p_below(self) -> float:
        """The one-sided p-value, which is small when the first ratio is the lower."""
        return self.p_value / 2 if self.value < 0 and self.error else self._p_of_other_side()

    def _p_of_other_side(self) -> float:
        return 1 - self.p_value / 2 if self.error else 1.0


def _influence(own: Track) -> Floats:
    """What each day adds to the daily Sharpe ratio, to first order. It averages zero."""
    mean, square = own.mean.mean(), own.square.mean()
    if not (variance := square - mean**2) > NOISE**2 * square:
        return np.zeros(len(own))
    return (square * (own.mean - mean) - mean / 2 * (own.square - square)) / variance**1.5


def _gap(moments: Floats, days: int) -> Floats:
    first, second = sharpe_ratios(moments[0:4:2], moments[1:4:2], days)
    return first - second


def sharpe_difference(
    first: Runs, second: Runs | None = None, *, confidence: float = 0.95, seed: int = 0
) -> Difference:
    """Compare two Sharpe ratios, or one with zero. Runs that never traded count as zero.

    Both sides are resampled on the same days, so what the market did to both cancels out.
    """
    require_probability("confidence", confidence)
    one = track(first)
    other = track(second) if second is not None else None
    if other is None:
        flat = np.zeros(len(one))
        other = replace(one, mean=flat, square=flat, growth=flat, paths=flat[None])
    one, other = one.shared_with(other), other.shared_with(one)
    if (days := len(one)) < 2:
        return Difference(0.0, days, 252.0)
    days_a_year = one.days_a_year
    root = math.sqrt(days_a_year)
    series = [one.mean, one.square, other.mean, other.square, _influence(one) - _influence(other)]
    values = np.array(series)
    gap = float(_gap(values.mean(axis=1), days))
    if days < FEWEST_DAYS:
        return Difference(gap * root, days, days_a_year)
    drawn = blocks(days, seed)
    sums = drawn.sums(values)
    error = math.sqrt(float(sums[-1] @ sums[-1]) / drawn.size) / days
    if error < 1e-12:
        return Difference(0.0, days, days_a_year, 0.0, 0.0, 0.0)
    means = drawn.means(np.vstack([sums, sums[-1] ** 2]))
    variances = (means[-1] - drawn.size * means[-2] ** 2) / drawn.days
    # Each resample is measured by its own standard error, as the sample is by its.
    scores = abs(_gap(means, days) - gap) / np.sqrt(np.maximum(variances, (NOISE * error) ** 2))
    reach = float(np.quantile(scores, confidence, method="higher")) * error
    p_value = _tail(scores, abs(gap) / error, drawn.count)
    if reach > _MOST_ERRORS * error:
        return Difference(gap * root, days, days_a_year, error=error * root, p_value=p_value)
    low, high = (gap - reach) * root, (gap + reach) * root
    return Difference(gap * root, days, days_a_year, low, high, error * root, p_value)


def _tail(scores: Floats, score: float, blocks: int) -> float:
    beyond = int(np.count_nonzero(scores >= score))
    counted = (beyond + 1) / (len(scores) + 1)
    if beyond:
        return counted
    # Counting cannot go below one resample, and a correction for many tests needs to.
    special: Any = importlib.import_module("scipy.special")
    return min(counted, 2 * float(special.stdtr(blocks - 1, -score)))
