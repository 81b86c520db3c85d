"""The risk-free rate: what cash earns, and what Sharpe ratios and alphas are measured over."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from .errors import DataError
from .times import DAY, Times

Days = NDArray[np.datetime64]
"""Dates, as `datetime64[D]`."""

CARRIED_DAYS = 31
"""How long a rate stays in force after the next one was due."""
LATE_START_DAYS = 5
"""A series may start this long after the run, as over a holiday. Until then cash earns nothing."""
ROUNDING = 1e-13
"""A return this near to the rate is the rate."""

_ALWAYS = np.array(["1600-01-01", "2400-01-01"], "datetime64[D]")


@dataclass(frozen=True, eq=False)
class RiskFree:
    """Yearly rates, each in force from the close of its date until the next.

    At a rate of 0.04, cash grows by 4% in 365 calendar days.
    """

    dates: Days
    rates: NDArray[np.float64]
    expiries: Days
    """The last date to which each rate may be carried, if no other follows it."""
    source: str
    """The number, or the file's name."""

    @classmethod
    def constant(cls, rate: float) -> "RiskFree":
        """One rate for all time."""
        return cls(_ALWAYS[:1], np.array([rate], float), _ALWAYS[1:], f"{rate * 100:.10g}%")

    def until(self, time: np.datetime64) -> "RiskFree":
        """The rates that are known at `time`."""
        return self._rows(slice(int(self.dates.searchsorted(_day(time), "right"))))

    def followed_by(self, newer: "RiskFree", time: np.datetime64) -> "RiskFree":
        """These rates up to `time`, and `newer` ones from then on. What was earned stays earned."""
        day = _day(time)
        start = max(int(newer.dates.searchsorted(day, "right")) - 1, 0)
        in_force = newer.rates[start : start + 1], newer.expiries[start : start + 1]
        is_known = all(map(np.array_equal, in_force, (self.rates[-1:], self.expiries[-1:])))
        newer = newer._rows(slice(start + is_known, None))
        dates = np.maximum(newer.dates, day)
        past = self._rows(self.dates < dates[:1].min(initial=_ALWAYS[1]))
        return RiskFree(
            np.concatenate([past.dates, dates]),
            np.concatenate([past.rates, newer.rates]),
            np.concatenate([past.expiries, newer.expiries]),
            newer.source,
        )

    def returns(self, times: Times) -> NDArray[np.float64]:
        """What cash earns into each of these bars, for the nights since the bar before it."""
        days = times.astype("datetime64[D]")
        first, last = days.view(np.int64)[[0, -1]].tolist()
        nights: Days = np.array(range(first, last), np.int64).astype("datetime64[D]")
        rows = self.dates.searchsorted(nights, "right") - 1
        # Row -1 stands for the nights before the first rate.
        expiries = np.append(self.expiries, days[0] + (LATE_START_DAYS - 1) * DAY)
        if (uncovered := nights > expiries[rows]).any():
            raise self._not_covered(int(rows[uncovered][0]), days)
        growth = np.log1p(np.append(self.rates, 0.0))[rows] / 365
        bars = days.searchsorted(nights, "right")
        return np.expm1(np.bincount(bars, growth, len(days)))

    def _not_covered(self, row: int, days: Days) -> DataError:
        if row < 0:
            cause, cure = f"starts after the run does, on {days[0]}", "start later"
        else:
            last = min([days[-1], *self.dates[row + 1 : row + 2]])
            cause = f"has no value between {self.dates[row]} and {last}"
            cause, cure = f"{cause}, and is not carried past {self.expiries[row]}", "end earlier"
        return DataError(
            f"The risk-free rate of {self.source} {cause}. Give a fuller series or one number,"
            f" or {cure}."
        )

    def _rows(self, kept: slice | NDArray[np.bool_]) -> "RiskFree":
        return replace(
            self, dates=self.dates[kept], rates=self.rates[kept], expiries=self.expiries[kept]
        )


def excess_returns(
    returns: NDArray[np.float64], rates: NDArray[np.float64] | None
) -> NDArray[np.float64]:
    """`returns` less those of cash on the same bars. Holding only cash gives exactly zero."""
    if rates is None:
        return returns
    excess = returns - rates
    return np.where(abs(excess) < ROUNDING, 0.0, excess)


def _day(time: np.datetime64) -> np.datetime64:
    return time.astype("datetime64[D]")
