"""What a run needs to know of its bars' times: how many make a year, and when to decide."""

import numpy as np
from numpy.typing import NDArray

from .settings import Every
from .times import MICROSECONDS_A_DAY, Times


def _days(times: Times) -> NDArray[np.int64]:
    """Days since a Monday."""
    return times.view(np.int64) // MICROSECONDS_A_DAY + 3


def _sessions(times: Times) -> tuple[NDArray[np.int64], NDArray[np.intp]]:
    """The days that have bars, and how many each has."""
    ends = _days(times[[0, -1]]) if len(times) else (0, 0)
    if len(times) <= 4 * (ends[1] - ends[0]):
        days = _days(times)
        starts = np.flatnonzero(np.diff(days, prepend=ends[0] - 1))
        return days[starts], np.diff(starts, append=len(days))
    # With many bars to a day, finding each midnight is quicker than reading each bar.
    midnights = (np.arange(ends[0], ends[1] + 2) - 3) * MICROSECONDS_A_DAY
    counts = np.diff(times.view(np.int64).searchsorted(midnights))
    return np.flatnonzero(counts) + ends[0], counts[counts > 0]


def typical(times: Times, first: int) -> Times:
    """The bars that show a run's calendar: its own and, if it is short, some of those before."""
    month = int(times.searchsorted(np.datetime64(times[-1], "us") - np.timedelta64(30, "D")))
    return times[max(0, min(first, month, len(times) - 30)) :]


def trades_every_day(times: Times) -> bool:
    """Whether the bars cover weekends too, as those of crypto do."""
    return _all_week(_sessions(times)[0])


def _all_week(days: NDArray[np.int64]) -> bool:
    counts = np.bincount(days % 7, minlength=7)
    # Under a week of bars cannot show every weekday, but it can show a whole weekend.
    return bool(counts[5:].all() and (counts.max() == 1 or counts.min() >= counts.max() / 2))


def bars_a_year(times: Times) -> float:
    """252 or 365 days of the usual number of bars, or else 52 weeks, 12 months and so on."""
    days, counts = _sessions(times)
    gaps = np.diff(days)
    if len(gaps) and counts.max() == 1:
        if (usual := float(np.median(gaps))) > 5:
            return float(max(1, round(365.25 / usual)))
        if len(gaps) > 2 and gaps.min() > 1:
            return float(round(365.25 / gaps.mean()))
    # The first and last days may be partial, so whole days are counted where there are any.
    a_day = np.median(counts[1:-1]) if len(counts) > 2 else counts.max()
    return float(a_day) * (365 if _all_week(days) else 252)


def schedule(times: Times, first: int, every: Every) -> NDArray[np.bool_]:
    """Which bars are decided on: `first`, and then the first bar of each period."""
    due = np.zeros(len(times), bool)
    if every in ("day", "week", "month"):
        run = times[first:]
        periods = run.astype("datetime64[M]") if every == "month" else _days(run)
        periods = periods.view(np.int64) // (7 if every == "week" else 1)
        due[first + 1 :] = periods[1:] != periods[:-1]
        due[first] = True
    else:
        due[first :: every if isinstance(every, int) else 1] = True
    return due
