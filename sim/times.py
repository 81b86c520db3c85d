"""Arrays of times. All are naive `datetime64[us]`."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Times = NDArray[np.datetime64]

DAY = np.timedelta64(1, "D")
MICROSECONDS_A_DAY = 86_400_000_000


def has_time_of_day(times: Times) -> bool:
    """Whether any of these times is not a midnight."""
    ticks = times.view(np.int64)
    return bool((ticks[:8] % MICROSECONDS_A_DAY).any() or (ticks % MICROSECONDS_A_DAY).any())


def month_ends(times: Times) -> NDArray[np.datetime64]:
    """The last day of each time's month, as `datetime64[D]`."""
    following = (times.astype("datetime64[M]") + 1).astype("datetime64[D]")
    return (following - DAY).astype("datetime64[D]")


def to_utc(wall: Times, zone: str, *, late: bool) -> Times:
    """Local times in `zone` as UTC. An hour that a clock change repeats is read `late` or early."""
    local = pd.DatetimeIndex(wall).tz_localize(
        zone,
        ambiguous=np.full(len(wall), not late),
        nonexistent="shift_forward" if late else "shift_backward",
    )
    return local.tz_convert(None).to_numpy("datetime64[us]")
