"""What a run needs to know of its bars' times: how many make a year, and when to decide."""

import numpy as np
from numpy.typing import NDArray

from .settings import Every

Times = NDArray[np.datetime64]

# Enough bars to show any calendar's pattern, at a cost that does not grow with the data.
_SAMPLE = 30_000
_MICROSECONDS_A_DAY = 86_400_000_000


def _days(times: Times) -> NDArray[np.int64]:
    """Days since a Monday."""
    return times.view(np.int64) // _MICROSECONDS_A_DAY + 3


def trades_every_day(times: Times) -> bool:
    days = _days(times[:_SAMPLE])
    counts = np.bincount(days[np.diff(days, prepend=days[:1] - 1) > 0] % 7, minlength=7)
    return bool(counts.min() > counts.max() / 2 or (counts.max() == 1 and counts[5:].all()))


def bars_a_year(times: Times) -> float:
    """252 or 365 days of the usual number of bars, or else 52 weeks, 12 months and so on."""
    steps = np.diff(_days(times[:_SAMPLE]))
    starts = np.flatnonzero(steps)
    if len(starts) and len(starts) == len(steps) and (gap := float(np.median(steps))) > 5:
        return float(max(1, round(365.25 / gap)))
    # The first and last days may be partial, so whole days are counted where there are any.
    edges = np.concatenate([np.array([-1]), starts, np.array([len(steps)])])
    a_day = np.diff(starts) if len(starts) > 1 else np.diff(edges).max()
    return float(np.median(a_day)) * (365 if trades_every_day(times) else 252)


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
