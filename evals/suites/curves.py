"""The curves that a leaderboard ranks, in a form that a suite's JSON file can keep."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from ..stats import Track


@dataclass(frozen=True)
class Curves:
    """What 1 has become by each of `days`, for each row. None where a row lacks the day."""

    days: tuple[str, ...] = ()
    values: dict[str, tuple[float | None, ...]] = field(
        default_factory=dict[str, tuple[float | None, ...]]
    )

    @classmethod
    def of(cls, tracks: Mapping[str, Track], start: pd.Timestamp) -> "Curves":
        """`start` is the time of the first bar, which has no return."""
        if not (curves := {name: each.curve for name, each in tracks.items() if len(each)}):
            return cls()
        table = pd.DataFrame(curves).sort_index()
        days = pd.DatetimeIndex(table.index)
        # Intraday bars have returns on their first day too.
        start = min(start.normalize(), days[0] - pd.Timedelta(days=1))
        values = {name: (1.0, *map(_rounded, table[name].tolist())) for name in curves}
        return cls(tuple(days.insert(0, start).strftime("%Y-%m-%d")), values)

    def frame(self) -> pd.DataFrame:
        """A column for each row, by day."""
        return pd.DataFrame(self.values, pd.DatetimeIndex(self.days, name="time"), dtype=float)


def _rounded(value: float) -> float | None:
    return None if math.isnan(value) else float(f"{value:.7g}")
