"""Many runs of one agent, averaged day by day. More runs lower the noise, and add no days."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias, TypeGuard, Union, runtime_checkable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...sim import calendar
from ...sim.errors import DataError
from ...sim.market import Floats
from ...sim.risk_free import excess_returns
from .sharpe import finite, sharpe_ratios


@runtime_checkable
class HasEquity(Protocol):
    """A result, or a stored run."""

    # A DataFrame, but pyright would then refuse a `cached_property`.
    @property
    def equity(self) -> Any: ...


_MOST_PATHS = 32
_WIPED_OUT = -1 + 1e-15
_DAY, _WEEK = np.timedelta64(1, "D"), np.timedelta64(7, "D")


def days_a_year(days: NDArray[np.datetime64]) -> float:
    """How many such days make a year, where only some of them may be crypto's."""
    usual = calendar.bars_a_year(days)
    saturdays = days[:-1][(pd.DatetimeIndex(days[:-1]).day_of_week == 5) & (np.diff(days) == _DAY)]
    near = saturdays.searchsorted(days + _WEEK) > saturdays.searchsorted(days - _WEEK)
    if near.all() or not near.any():
        return usual
    return float(1 / np.where(near, 1 / 365, 1 / 252).mean())


@dataclass(frozen=True, eq=False)
class Track:
    """Each day's average over the runs that were under way. One whose market was closed made 0.

    Squared returns are averaged too. The variance of the averaged returns would be that of a fund
    of all the runs, and would make an agent look better for having been repeated.
    """

    days: NDArray[np.datetime64]
    mean: Floats
    """Of the returns over the risk-free rate, as `square` is. The rest are of whole returns."""
    square: Floats
    growth: Floats
    """The mean of the logarithms of one plus the returns: see `mean_growth`."""
    paths: Floats
    """`[path, day]`: such logarithms of single runs, joined end to end to cover all the days."""
    opens: NDArray[np.bool_]
    """Whether a run has its first return on that day."""
    stretch: NDArray[np.intp]
    """Each day's stretch of time. The number rises after a gap between periods."""

    def __len__(self) -> int:
        return len(self.days)

    @property
    def days_a_year(self) -> float:
        """How many of these days make a year: 252 for stocks, and 365 while crypto trades too."""
        return days_a_year(self.days)

    @property
    def curve(self) -> "pd.Series[float]":
        """What 1 has become by each day's close. It ends at 1 plus the total return."""
        return pd.Series(np.exp(self.growth.cumsum()), pd.DatetimeIndex(self.days, name="time"))

    @property
    def traded(self) -> bool:
        """Whether any run ever made more or less than cash does."""
        return bool(self.square.any())

    @property
    def sharpe(self) -> float | None:
        """The yearly Sharpe ratio, or None if the returns never vary.

        For one run on daily bars it equals that run's own.
        """
        if len(self) < 2 or not (np.ptp(self.mean) or np.ptp(self.square)):
            return None
        daily = sharpe_ratios(self.mean.mean(), self.square.mean(), len(self))
        return float(daily) * math.sqrt(self.days_a_year)

    def shared_with(self, other: "Track") -> "Track":
        """Only the days that `other` has too."""
        if np.array_equal(self.days, other.days):
            return self
        kept = np.isin(self.days, other.days, assume_unique=True)
        columns = self.mean[kept], self.square[kept], self.growth[kept], self.paths[:, kept]
        return Track(self.days[kept], *columns, self.opens[kept], self.stretch[kept])


@dataclass(frozen=True, eq=False)
class OverCash:
    """A run's returns by time, and what cash earned into the same bars, if there is a rate."""

    returns: "pd.Series[float]"
    risk_free: "pd.Series[float] | None"


_Run: TypeAlias = Union["pd.Series[float]", HasEquity, OverCash]
Runs: TypeAlias = Track | _Run | Iterable[_Run]
"""A result, a stored run or a Series of returns by time; several of those; or their `Track`."""


def bar_returns(levels: Floats) -> Floats:
    """The returns between equity levels. A wiped-out account loses 100% once, and then nothing."""
    if levels.min(initial=1) > 0:
        return levels[1:] / levels[:-1] - 1
    alive = levels[: int(np.argmax(levels <= 0))]
    returns = np.append(bar_returns(alive), [-1.0][: len(alive)])
    return np.pad(returns, (0, len(levels) - 1 - len(returns)))


def growth_terms(returns: Floats) -> Floats:
    """`[3, day]`, for `mean_growth`: one run's log returns, and whether it is wiped out on each day
    and by each day."""
    wiped = returns <= _WIPED_OUT
    return np.array([np.log1p(np.where(wiped, 0, returns)), wiped, wiped.cumsum() > 0], float)


def mean_growth(terms: Floats, runs: Floats) -> Floats:
    """Each day's mean log return, from the sums of the `growth_terms` of that many `runs`.

    A run that is wiped out has no logarithm. It takes its share of the money, and the others go on.
    """
    logs, today, so_far = terms
    lost = today / np.where(today > 0, runs - so_far + today, 1)
    return logs / runs + np.log1p(np.maximum(-lost, _WIPED_OUT))


def returns_of(run: HasEquity, column: str = "equity") -> "pd.Series[float]":
    """A run's returns from bar to bar, by time, or with `column="benchmark"` its benchmark's."""
    table = run.equity.dropna(subset=column)
    returns = bar_returns(table[column].to_numpy(float))
    return pd.Series(returns, pd.DatetimeIndex(table["time"])[1:], name="return")


def excess_returns_of(run: HasEquity) -> "pd.Series[float]":
    """A run's returns from bar to bar, less the risk-free rate if it has one."""
    returns, rates = returns_of(run), _rates_of(run)
    cash = None if rates is None else np.asarray(rates, np.float64)
    excess = excess_returns(np.asarray(returns, np.float64), cash)
    return pd.Series(excess, returns.index, name="return")


def _rates_of(run: HasEquity) -> "pd.Series[float] | None":
    has_rate = "risk_free" in run.equity and run.equity["risk_free"].notna().any()
    return returns_of(run, "risk_free") if has_rate else None


def _is_run(value: object) -> TypeGuard[HasEquity]:
    # A Series or a DataFrame has an attribute for each of its labels, which may be "equity".
    return isinstance(value, HasEquity) and not isinstance(value, pd.Series | pd.DataFrame)


def _is_series(value: object) -> "TypeGuard[pd.Series[float]]":
    return isinstance(value, pd.Series)


def _daily_over_cash(run: object) -> tuple[NDArray[np.datetime64], Floats, Floats]:
    """A run's days, its returns, and its returns over the risk-free rate."""
    if _is_run(run):
        run = OverCash(returns_of(run), _rates_of(run))
    days, returns = _daily(run.returns if isinstance(run, OverCash) else run)
    if not isinstance(run, OverCash) or run.risk_free is None:
        return days, returns, returns
    rates = _daily(run.risk_free.reindex(run.returns.dropna().index, fill_value=0.0))[1]
    return days, returns, excess_returns(returns, rates)


def _daily(returns: object) -> tuple[NDArray[np.datetime64], Floats]:
    if (
        not _is_series(returns)
        or not isinstance(returns.index, pd.DatetimeIndex)
        or returns.index.hasnans
    ):
        raise DataError("Returns must be a Series with times as its index, or a run's result.")
    if not returns.index.is_unique:
        raise DataError("The returns of one run have a time twice. Give several runs as a list.")
    returns = returns.sort_index().dropna()
    values = finite(returns, 1)
    if (values < -1).any():
        raise DataError(f"A return of {values.min():g} loses more than all: -0.05 means -5%.")
    times = pd.DatetimeIndex(returns.index).tz_localize(None)
    dates = times.to_numpy("datetime64[us]").astype("datetime64[D]")
    days, starts = np.unique(dates, return_index=True)
    if len(days) < len(values):
        values = np.multiply.reduceat(1 + values, starts) - 1
    return days, values


def track(runs: Runs) -> Track:
    """Average repeats, periods and markets by day. Intraday returns are compounded into days."""
    if isinstance(runs, Track):
        return runs
    listed: Iterable[object] = (
        runs if isinstance(runs, Iterable) and not _is_series(runs) else [runs]
    )
    daily = [_daily_over_cash(each) for each in listed]
    if not daily:
        raise DataError("There are no runs to take returns from.")
    days = np.unique(np.concatenate([own for own, _, _ in daily]))
    counts, totals = np.zeros(len(days), int), np.zeros((5, len(days)))
    paths = np.zeros((min(len(daily), _MOST_PATHS), len(days)))
    opens, continued = np.zeros((2, len(days)), bool)
    for own, whole, over_cash in daily:
        if not len(own):
            continue
        places = days.searchsorted(own)
        first, last = int(places[0]), int(places[-1])
        at = np.arange(first, last + 1)
        returns, excess = np.zeros((2, len(at)))
        returns[places - first], excess[places - first] = whole, over_cash
        opens[first], continued[at[1:]] = True, True
        growth = np.log1p(np.maximum(returns, _WIPED_OUT))
        totals[:, at] += excess, excess**2, *growth_terms(returns)
        free = counts[at] < len(paths)
        paths[counts[at][free], at[free]] = growth[free]
        counts[at] += 1
    rows = np.arange(min(len(paths), counts.max(initial=1)))[:, None] % counts
    (mean, square), growth = totals[:2] / counts, mean_growth(totals[2:], counts.astype(float))
    joined = np.take_along_axis(paths, rows, axis=0)
    stretch = (after_pause(days) & ~continued).astype(np.intp).cumsum()
    return Track(days.astype("datetime64[us]"), mean, square, growth, joined, opens, stretch)


def after_pause(days: NDArray[np.datetime64]) -> NDArray[np.bool_]:
    """The days that come after a pause. A period's first bar has no return, and is no pause."""
    steps = np.diff(days, prepend=days[:1]) / _DAY
    return steps > max(7, 2.5 * np.median(steps[1:]) if len(days) > 2 else 0)
