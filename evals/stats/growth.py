"""How much more one account ended with than another, and the range that luck leaves open."""

import numpy as np

from .bootstrap import FEWEST_DAYS, blocks
from .tracks import HasEquity, track


def earned_interval(
    run: HasEquity, other: HasEquity, *, confidence: float = 0.95, seed: int = 0
) -> tuple[float | None, float | None]:
    """The interval of `run`'s final equity less `other`'s, which has the same days.

    The daily gaps in growth are resampled in blocks. Both ends are None with too few days.
    """
    own, others = track(run), track(other)
    gaps = own.shared_with(others).growth - others.shared_with(own).growth
    if len(gaps) < FEWEST_DAYS:
        return None, None
    drawn, ends = blocks(len(gaps), seed), [(1 - confidence) / 2, (1 + confidence) / 2]
    totals = np.quantile(drawn.means(drawn.sums(gaps[None])), ends) * len(gaps)
    low, high = float(other.equity["equity"].iloc[-1]) * np.expm1(totals)
    return float(low), float(high)
