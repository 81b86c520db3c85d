"""How far prices strayed from value. A round in which nothing traded has no price to count."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..market import Floats

CRASH_FALL, CRASH_PRICES = 0.30, 5

_ByRound = Sequence[float | None] | Floats


@dataclass(frozen=True)
class Crash:
    """A sharp fall of the price, from round `start` to round `end`."""

    start: int
    """The round of the price that it fell from, counted from 1."""
    end: int
    fall: float
    """What the price lost beyond what the value lost, over the price at the start."""


@dataclass(frozen=True)
class Measures:
    """How far prices strayed from value, where gap = price - value.

    Those that need a price are None if nothing ever traded.
    """

    rad: float | None
    """The mean of |gap| over the mean value."""
    rd: float | None
    """The mean gap over the mean value."""
    amplitude: float | None
    """The highest gap less the lowest, over the first round's value."""
    peak: float | None
    """The highest gap over the mean value."""
    duration: int | None
    """The most times in a row that the gap rose from one price to the next."""
    crashes: int
    volume: int
    turnover: float
    """The volume over the number of shares."""
    traded_rounds: int


def _traded(prices: _ByRound, values: _ByRound) -> tuple[list[int], Floats, Floats]:
    """The rounds that have a price, those prices, and their gaps."""
    price = np.array(prices, float)
    known = ~np.isnan(price)
    gaps = (price - np.array(values, float))[known]
    # Without the rounding, a gap that stays at 10 cents would rise and fall in its last bits.
    return (np.flatnonzero(known) + 1).tolist(), price[known], gaps.round(9)


def crashes(prices: _ByRound, values: _ByRound) -> list[Crash]:
    """Falls of 30% within 5 prices, not counting what the value fell. Those that touch are one."""
    rounds, price, gaps = _traded(prices, values)

    def fall(start: int, end: int) -> float:
        return float(min(gaps[start] - gaps[end], price[start] - price[end]) / price[start])

    spans: list[tuple[int, int]] = []
    for end in range(1, len(rounds)):
        near = range(max(0, end - CRASH_PRICES), end)
        start = max(reversed(near), key=lambda each: fall(each, end))
        if fall(start, end) < CRASH_FALL - 1e-9:
            continue
        if not spans or start > spans[-1][1]:
            spans.append((start, end))
        elif gaps[end] < gaps[spans[-1][1]]:
            spans[-1] = spans[-1][0], end
    return [Crash(rounds[start], rounds[end], fall(start, end)) for start, end in spans]


def measure(prices: _ByRound, values: _ByRound, volume: int = 0, shares: int = 1) -> Measures:
    """The measures of a market, from each round's price and value. No trade is a price of None."""
    rounds, _, gaps = _traded(prices, values)
    counts = len(crashes(prices, values)), volume, volume / shares, len(rounds)
    value = np.array(values, float)
    if not rounds or not value[0]:
        return Measures(None, None, None, None, None, *counts)
    longest = streak = 0
    for rose in np.diff(gaps) > 0:
        streak = streak + 1 if rose else 0
        longest = max(longest, streak)
    rad, rd, peak = (
        float(each / value.mean()) for each in (abs(gaps).mean(), gaps.mean(), gaps.max())
    )
    return Measures(rad, rd, float(np.ptp(gaps) / value[0]), peak, longest, *counts)
