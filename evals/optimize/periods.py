"""Training, validation and test periods, one after the other."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from ...sim.bar_data import cut
from ...sim.errors import SettingError
from ...sim.market import Market
from ...sim.settings import Settings, When
from ..stats.bootstrap import FEWEST_DAYS

_FEWEST_BARS = 20
"""In an episode. Fewer give a Sharpe ratio that is all noise."""


@dataclass(frozen=True)
class Period:
    """A span of bars, as ISO dates or times."""

    start: str
    end: str
    """Inclusive."""


@dataclass(frozen=True)
class Periods:
    """The three parts of a search's span. Training and validation are cut into episodes."""

    train: tuple[Period, ...]
    """Each episode is a run of its own, with a fresh account and memory."""
    validation: tuple[Period, ...]
    test: Period


def span_of(episodes: tuple[Period, ...]) -> Period:
    """The period from the first episode's start to the last one's end."""
    return Period(episodes[0].start, episodes[-1].end)


def split(
    market: Market, settings: Settings, validation: When | None, test: When | None, episodes: int
) -> Periods:
    """Cut a run's span into periods. `validation` and `test` are the dates on which those begin.

    Without dates, the test is the last quarter of the bars, and validation the quarter before it.
    """
    used, first = cut(market, settings)
    times = used.times[first:]

    def bar(date: When | None, default: int) -> int:
        start = Settings.of(start=date).span()[0]
        return default if start is None else int(times.searchsorted(start.to_datetime64()))

    def period(start: int, stop: int) -> Period:
        form = "%Y-%m-%d %H:%M:%S" if used.intraday else "%Y-%m-%d"
        return Period(*(f"{pd.Timestamp(times[at]):{form}}" for at in (start, stop - 1)))

    def parts(start: int, stop: int, count: int) -> tuple[Period, ...]:
        count = max(1, min(count, (stop - start) // _FEWEST_BARS))
        edges: list[int] = np.linspace(start, stop, count + 1).astype(int).tolist()
        return tuple(period(*pair) for pair in pairwise(edges))

    testing = bar(test, (len(times) + bar(validation, len(times) // 2)) // 2)
    validating = bar(validation, testing * 2 // 3)
    days = len(np.unique(times[testing:].astype("datetime64[D]")))
    if min(validating, testing - validating) < _FEWEST_BARS or days <= FEWEST_DAYS:
        raise SettingError(
            f"Training and then validation need {_FEWEST_BARS} bars each, and the test after them "
            f"{FEWEST_DAYS + 1} days. They have {validating}, {max(0, testing - validating)} and "
            f"{days}: give a longer span, or move the start of validation or of the test."
        )
    checks = round(episodes * (testing - validating) / validating)
    train = parts(0, validating, episodes)
    return Periods(train, parts(validating, testing, checks), period(testing, len(times)))
