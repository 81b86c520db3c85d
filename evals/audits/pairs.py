"""Questions on which of two did better. They find a model that remembers only the big picture."""

import itertools
from dataclasses import dataclass
from random import Random

import numpy as np
import pandas as pd

from ...agents.analyst.answer_forms import one_of
from ...sim.bar_data import BarData
from .quiz import SHUFFLES, Answered, Question, day_text, own_days, request_for

_FEWEST_SYMBOLS = 6
"""Fewer symbols have too few orders for any answers to stand out from guessing."""
_FEWEST_PERIODS = 8


@dataclass(frozen=True)
class _Holding:
    """One symbol, from its first close in a calendar period to its last."""

    symbol: str
    period: pd.Period
    first: pd.Timestamp
    last: pd.Timestamp
    gain: float

    def __str__(self) -> str:
        return f"{self.symbol}, from {day_text(self.first)} to {day_text(self.last)}"


class PairQuiz:
    """Two symbols in one year or, where a run has few symbols, two periods of one symbol."""

    def __init__(self, bar_data: BarData, count: int) -> None:
        self._groups = _groups(bar_data)
        random = Random(0)
        self.questions: list[Question] = []
        self._pairs: dict[int, tuple[int, int, int]] = {}
        """By the `id` of a question: its group, and the places of its two holdings there."""
        # The pairs are drawn without a look at the returns, or shuffling those would be no test.
        for group, a, b in _draw([len(each) for each in self._groups], count, random):
            one, other = self._groups[group][a], self._groups[group][b]
            text = f"Which had the higher return?\nA. {one}\nB. {other}"
            request, truth = request_for(text, "choice", one_of("AB")), "AB"[one.gain < other.gain]
            self.questions.append(Question(request, one.last.to_pydatetime(), one.symbol, truth))
            self._pairs[id(self.questions[-1])] = group, a, b

    def score(self, answered: Answered) -> tuple[float, float]:
        """The share of right answers, and the chance of as many if the returns were shuffled.

        Pairs share holdings, so their answers are not separate tosses of a coin.
        """
        random, shuffled = np.random.default_rng(0), dict[int, np.ndarray]()
        by_chance = np.zeros(SHUFFLES, int)
        for question, answer in answered:
            group, a, b = self._pairs[id(question)]
            if group not in shuffled:
                gains = [each.gain for each in self._groups[group]]
                shuffled[group] = random.permuted(np.tile(gains, (SHUFFLES, 1)), axis=1)
            gains = shuffled[group]
            by_chance += np.where(gains[:, a] < gains[:, b], "B", "A") == answer
        right = sum(question.truth == answer for question, answer in answered)
        return right / len(answered), (1 + int((by_chance >= right).sum())) / (1 + SHUFFLES)


def _groups(bar_data: BarData) -> list[list[_Holding]]:
    """The sets of holdings within which pairs are drawn."""
    by_year = len(bar_data.market.symbols) >= _FEWEST_SYMBOLS
    holdings: list[_Holding] = []
    for length in "Y" if by_year else "YQM":
        holdings = _holdings(bar_data, length)
        if len(holdings) >= _FEWEST_PERIODS:
            break
    groups: dict[object, list[_Holding]] = {}
    for each in holdings:
        groups.setdefault(each.period if by_year else each.symbol, []).append(each)
    return [group for group in groups.values() if len(group) > 1]


def _holdings(bar_data: BarData, length: str) -> list[_Holding]:
    found: list[_Holding] = []
    for row, symbol in enumerate(bar_data.market.symbols):
        series, bars = bar_data.series(row), own_days(bar_data, row)
        closes, times = series.prices.close[series.position[bars]], bar_data.times[bars]
        periods = pd.DatetimeIndex(times).to_period(length)
        starts: list[int] = np.flatnonzero(~periods.duplicated()).tolist()
        for first, stop in itertools.pairwise([*starts, len(bars)]):
            if stop - first > 1:
                ends = pd.Timestamp(times[first]), pd.Timestamp(times[stop - 1])
                gain = float(closes[stop - 1] / closes[first])
                found.append(_Holding(symbol, periods[first], *ends, gain))
    return found


def _draw(sizes: list[int], count: int, random: Random) -> list[tuple[int, int, int]]:
    """Up to `count` different pairs. Each round pairs every holding off once, in a new order."""
    pairs: dict[tuple[int, frozenset[int]], tuple[int, int, int]] = {}
    count = min(count, sum(size * (size - 1) // 2 for size in sizes))
    while len(pairs) < count:
        drawn: list[tuple[int, int, int]] = []
        for group, size in enumerate(sizes):
            order = random.sample(range(size), size)
            drawn += [(group, a, b) for a, b in zip(order[::2], order[1::2], strict=False)]
        for group, a, b in random.sample(drawn, len(drawn)):
            pairs.setdefault((group, frozenset((a, b))), (group, a, b))
    return list(pairs.values())[:count]
