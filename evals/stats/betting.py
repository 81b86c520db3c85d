"""Skill tests that stay valid however often they are looked at, for forward tests.

Each bets on the agent's signal, window by window. Without skill the bets are fair, so the chance
that the stake ever grows twentyfold is at most one in twenty (Ville's inequality).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ...sim.market import Floats
from .forecasts import MOST_SURPRISE, Forecasts
from .skill import SELECTION_SHARE, correlation

_ALPHA = 0.05
_STAKES = np.array([0.05, 0.1, 0.2, 0.35, 0.5, 0.7])
"""The wealth is the mean of bettors who each stake one of these shares of what they have."""
_SHARPE_RATIOS = np.linspace(-1.5, 2.5, 17)
"""The market's drift is not known, so a timing bet must win under each of these."""
_YEAR = np.timedelta64(8766, "h")


@dataclass(frozen=True)
class LiveSkill:
    """A forward test's skill tests. Their p-values are corrected for each other and for looking."""

    skill: Literal["shown", "not_shown"] = "not_shown"
    """At a level of 5%. Once it is shown, it stays shown."""
    selection_ic: float | None = None
    selection_p: float | None = None
    """None with one symbol, and until a live decision's outcome is complete."""
    timing_ic: float | None = None
    timing_p: float | None = None


def live_skill(sources: Sequence[Forecasts], counted: NDArray[np.bool_]) -> LiveSkill:
    """Bet on each of `sources` in the `counted` windows. The ICs are those of the first.

    The level is shared out beforehand, so that no later window changes the earlier bets.
    """
    if not counted.any():
        return LiveSkill()
    first, found, share = sources[0], LiveSkill(), 1.0
    if first.values.shape[1] > 1:
        share -= SELECTION_SHARE
        picks = [each.while_open for each in sources]
        p = _anytime_p([_selection_wealth(each, counted) for each in picks], SELECTION_SHARE)
        ic = _ic(picks[0].selection_signal[counted], picks[0].selection_surprise[counted])
        found = replace(found, selection_ic=ic, selection_p=p)
    p = _anytime_p([_timing_wealth(each, counted) for each in sources], share)
    surprise = first.timing_surprise[counted]
    ic = _ic(first.timing_signal[counted], surprise - surprise.mean())
    shown = p <= _ALPHA or (found.selection_p is not None and found.selection_p <= _ALPHA)
    return replace(found, skill="shown" if shown else "not_shown", timing_ic=ic, timing_p=p)


def _ic(signal: Floats, surprise: Floats) -> float | None:
    return correlation(np.sum(signal * surprise), np.sum(signal**2), np.sum(surprise**2))


def _selection_wealth(forecasts: Forecasts, counted: NDArray[np.bool_]) -> Floats:
    """The log of the wealth after each `counted` window, from bets on its neutral IC."""
    signal, surprise = forecasts.selection_signal[counted], forecasts.selection_surprise[counted]
    squares = np.vecdot(signal, signal) * np.vecdot(surprise, surprise)
    # The standard deviation of their product if the signal were shuffled among the symbols.
    spread = np.sqrt(squares / np.maximum(forecasts.known[counted].sum(axis=1) - 1, 1))
    leftover = forecasts.leftover_ic[counted] * np.sqrt(squares)
    gains = np.vecdot(signal, surprise) - leftover
    gains /= np.where(spread > 1e-9, MOST_SURPRISE * spread, np.inf)
    return _log_wealth(np.clip(gains, -1, 1))


def _timing_wealth(forecasts: Forecasts, counted: NDArray[np.bool_]) -> Floats:
    """The same from bets on the market, under the drift that is least kind to the agent."""
    years = ((forecasts.ends - forecasts.starts) / _YEAR)[counted]
    signal, surprise = forecasts.timing_signal[counted], forecasts.timing_surprise[counted]
    drifts = np.clip(_SHARPE_RATIOS[:, None] * np.sqrt(years), -1, 1)
    return np.min([_log_wealth(signal * (surprise - each) / MOST_SURPRISE) for each in drifts], 0)


def _anytime_p(log_wealths: Sequence[Floats], share: float) -> float:
    """One over the most that `share` of a stake has ever been worth, split evenly among bets."""
    return min(1.0, float(np.exp(-_log_mean(np.array(log_wealths)).max())) / share)


def _log_wealth(gains: Floats) -> Floats:
    return _log_mean(np.log1p(_STAKES[:, None] * gains).cumsum(axis=1))


def _log_mean(logs: Floats) -> Floats:
    return np.logaddexp.reduce(logs, axis=0) - np.log(len(logs))
