"""What an agent expected in each window of a run and what followed, with its habits taken out.

A window runs from one decision to the next. Each signal here uses only what was known when its
window began, so for an agent that knows nothing, signal times surprise has a mean of zero.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ...sim.market import Floats
from ...sim.times import Times
from .styles import normal_scores, styles

ForecastSource = Literal["scores", "holdings"]

MOST_SURPRISE = 2.5
"""The market's return is clipped at this many standard deviations."""

_LEAST_CHANGE = 0.05
"""Under this share of its size, a change in holdings is only rounding and rebalancing."""
_LEAST_LIKENESS = 0.3
"""The correlation with a ranking by past prices from which an agent is taken to follow it."""
_LEFTOVER_IC = 0.015
"""What may be left of a style once it is regressed out: no ranking here is quite the agent's."""
_FIXED_TILTS = ("momentum", "volatility", "beta", "reversal")
_LOOKBACK_MONTHS = (0, 0.25, 2, 3, 4.5, 6, 9, 12)
"""0 is the last bar, which turns round by itself where closes bounce between bid and ask."""


def past_rankings(returns: Floats, bars: NDArray[np.intp], bars_a_year: float) -> list[Floats]:
    """Ways to rank symbols at some `bars` by their `[symbol, bar]` returns up to then.

    Each is `[window, symbol]` normal scores. The four styles come first, and then momentum and
    volatility over other spans.
    """
    known = styles(returns, bars_a_year)
    found: list[Floats] = [getattr(known, name)[:, bars] for name in _FIXED_TILTS]
    logs = np.log1p(np.nan_to_num(returns))
    gains, squares = logs.cumsum(axis=1), (logs**2).cumsum(axis=1)

    def ago(months: float) -> NDArray[np.intp]:
        return np.maximum(bars - max(1, round(bars_a_year * months / 12)), 0)

    found += [gains[:, bars] - gains[:, ago(months)] for months in _LOOKBACK_MONTHS]
    found.append(gains[:, ago(1)] - gains[:, ago(6)])
    found += [squares[:, bars] - squares[:, ago(months)] for months in (1, 12)]
    listed = (~np.isnan(returns)).cumsum(axis=1)[:, bars] > 0
    return [normal_scores(np.where(listed, each, np.nan).T) for each in found]


@dataclass(frozen=True, eq=False)
class Forecasts:
    """One run's scores or holdings, in windows that do not overlap."""

    source: ForecastSource
    starts: Times
    ends: Times
    values: Floats
    """`[window, symbol]`: scores, or signed shares of equity. NaN is no opinion."""
    returns: Floats
    """`[window, symbol]`, and NaN for a symbol that is not listed when the window begins."""
    rankings: Sequence[Floats]
    """The `past_rankings` when each window begins. One symbol needs none."""
    volatility: Floats
    """`[window]`: the standard deviation that the past suggests for the market's return, or NaN."""
    closed: NDArray[np.bool_] | None = None
    """`[window, symbol]`: whether it has no bar in the window, as a stock has none at a weekend."""

    @cached_property
    def while_open(self) -> "Forecasts":
        """For tests of selection: to know that a closed market will stay flat is no skill."""
        returns = (
            self.returns if self.closed is None else np.where(self.closed, np.nan, self.returns)
        )
        return replace(self, returns=returns, closed=None)

    @cached_property
    def known(self) -> NDArray[np.bool_]:
        """`[window, symbol]`: whether there is both an opinion and a return."""
        return ~np.isnan(self.values) & ~np.isnan(self.returns)

    @cached_property
    def _values(self) -> Floats:
        return np.where(self.known, self.values, 0)

    @cached_property
    def _counts(self) -> Floats:
        return np.maximum(self.known.sum(axis=1, dtype=float), 1)

    @cached_property
    def _picks(self) -> Floats:
        if self.source == "scores":
            return normal_scores(np.where(self.known, self.values, np.nan))
        # Ranks would turn the rounding among equal weights into opinions.
        size = np.sqrt(np.vecdot(self._values, self._values) / self._counts)
        return self._centred(_ratio(self._values, size[:, None]))

    def _centred(self, values: Floats) -> Floats:
        values = values * self.known
        return (values - (values.sum(axis=1) / self._counts)[:, None]) * self.known

    @cached_property
    def standing_picks(self) -> Floats:
        """`[window, symbol]`: how much the agent has liked each symbol in its earlier windows."""
        return self._centred(_past_mean(self._picks, self.known))

    @cached_property
    def _tilt_basis(self) -> list[Floats]:
        followed = self._followed_ranking
        # The agent's own weights, dealt out by that ranking: what a rule would have held.
        dealt = np.empty(followed.shape)
        order = np.where(self.known, followed, np.inf).argsort()
        np.put_along_axis(dealt, order, np.sort(np.where(self.known, self._picks, np.inf)), axis=1)
        dealt = np.where(self.known & followed.any(axis=1, keepdims=True), dealt, 0)
        basis: list[Floats] = []
        for tilt in dealt, followed, *self.rankings[: len(_FIXED_TILTS)]:
            basis.append(self._direction(self._centred(tilt), basis))
        return basis

    @cached_property
    def _followed_ranking(self) -> Floats:
        """In each window, the ranking that the picks have been most like so far, or else 0."""
        followed, best = np.zeros(self._picks.shape), np.full(len(self._picks), _LEAST_LIKENESS)
        own = np.vecdot(self._picks, self._picks).cumsum()
        for ranking in map(self._centred, self.rankings):
            size = np.sqrt(own * np.vecdot(ranking, ranking).cumsum())
            likeness = _ratio(np.vecdot(self._picks, ranking).cumsum(), size)
            closer = np.abs(likeness) > best
            followed[closer] = ranking[closer] * np.sign(likeness[closer, None])
            best = np.maximum(best, np.abs(likeness))
        return followed

    def _direction(self, values: Floats, basis: list[Floats]) -> Floats:
        """What `values` add to `basis`, with a length of 1. It is 0 where there are too few
        symbols: at least half of the ways in which they can differ must be left to test."""
        left = _without(values, basis)
        length = np.sqrt(np.vecdot(left, left))
        used = np.sum([each.any(axis=1) for each in basis], axis=0)
        usable = (length > 1e-6) & (self._counts > 2 * (used + 1))
        return _ratio(left, (length * usable)[:, None])

    def without_tilts(self, values: Floats) -> Floats:
        """`[window, symbol]` values less their regression on the styles, window by window."""
        return _without(self._centred(values), self._tilt_basis)

    @cached_property
    def selection_signal(self) -> Floats:
        """`[window, symbol]`: the picks that neither a style nor the standing picks explain."""
        new = self.without_tilts(self._picks - self.standing_picks)
        return _without(new, [self._direction(self.standing_picks, self._tilt_basis)])

    @cached_property
    def selection_surprise(self) -> Floats:
        """`[window, symbol]`: the normal scores of the returns, less what the styles explain."""
        return self.without_tilts(normal_scores(np.where(self.known, self.returns, np.nan)))

    @cached_property
    def leftover_ic(self) -> Floats:
        """`[window]`: the IC that is no proof of skill, where the agent follows a ranking."""
        left = self.without_tilts(self._picks)
        explained = 1 - _ratio(np.vecdot(left, left), np.vecdot(self._picks, self._picks))
        return _LEFTOVER_IC * explained * self._followed_ranking.any(axis=1)

    @property
    def varies_picks(self) -> bool:
        """Whether there is any selection to measure."""
        return bool(np.sum(self.selection_signal**2) > _LEAST_CHANGE**2 * self.known.sum())

    @cached_property
    def _level_change(self) -> Floats:
        """The net exposure or the mean score, less its past mean."""
        level, stated = self._values.sum(axis=1), self.known.sum(axis=1) > 0
        if self.source == "scores":
            level /= self._counts
        change = (level - _past_mean(level, stated)) * stated
        return np.where(np.abs(change) > 1e-9 * np.abs(level), change, 0)

    @cached_property
    def timing_signal(self) -> Floats:
        """`[window]`, from -1 to 1: how much more than usual the agent expects of the market."""
        change = self._level_change
        if self.source == "scores":
            size = 2 * np.sqrt(_ratio(np.cumsum(change**2), np.cumsum(change != 0, dtype=float)))
        else:
            size = np.maximum.accumulate(np.abs(self._values).sum(axis=1))
        return np.clip(_ratio(change, size), -1, 1)

    @cached_property
    def timing_surprise(self) -> Floats:
        """`[window]`: the market's return in standard deviations, or at first only its sign."""
        listed = (~np.isnan(self.returns)).sum(axis=1, dtype=float)
        market = _ratio(np.nansum(self.returns, axis=1), listed)
        scaled = _ratio(market, np.where(self.volatility > 0, self.volatility, np.abs(market)))
        return np.clip(scaled, -MOST_SURPRISE, MOST_SURPRISE)

    @property
    def varies_level(self) -> bool:
        """Whether there is any timing to measure."""
        if self.source == "holdings":
            return bool(np.mean(self.timing_signal**2) > _LEAST_CHANGE**2)
        # The mean of separate scores moves a little by chance, and that is no view of the market.
        apart = self._centred(self._values - _past_mean(self._values, self.known))
        by_chance = np.vecdot(apart, apart) / np.maximum(self._counts * (self._counts - 1), 1)
        return bool(np.sum(self._level_change**2) > 2 * by_chance.sum())


def _ratio(top: Floats, bottom: Floats) -> Floats:
    """0 where `bottom` is."""
    return top / np.where(bottom > 0, bottom, np.inf)


def _past_mean(values: Floats, known: NDArray[np.bool_]) -> Floats:
    """The mean of the earlier known values along the first axis, or else the value itself."""
    counts = known.cumsum(axis=0, dtype=float) - known
    return np.where(counts > 0, _ratio(values.cumsum(axis=0) - values, counts), values)


def _without(values: Floats, basis: list[Floats]) -> Floats:
    for direction in basis:
        values = values - direction * np.vecdot(values, direction)[:, None]
    return values
