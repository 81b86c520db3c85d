"""Statistics that tell skill from luck. All are pure functions of returns, and seeded.

Wherever one takes `Runs`, give a result or stored run, a Series of returns by time, a list of
those (repeats, periods and markets alike), or the `Track` that `track` made of them.
"""

from .bootstrap import Difference, sharpe_difference
from .intervals import Interval, Intervals, intervals
from .overfitting import overfitting_probability
from .ranking import Pair, Ranking, holm, pairwise
from .ranks import rank_ic
from .sharpe import (
    Moments,
    deflated_sharpe,
    expected_best_sharpe,
    minimum_track_record,
    probabilistic_sharpe,
)
from .tracks import OverCash, Runs, Track, excess_returns_of, returns_of, track
from .verdict import BUY_AND_HOLD, RANDOM_TIMING, Contestant, Verdict, verdicts

__all__ = [
    "BUY_AND_HOLD",
    "RANDOM_TIMING",
    "Contestant",
    "Difference",
    "Interval",
    "Intervals",
    "Moments",
    "OverCash",
    "Pair",
    "Ranking",
    "Runs",
    "Track",
    "Verdict",
    "deflated_sharpe",
    "excess_returns_of",
    "expected_best_sharpe",
    "holm",
    "intervals",
    "minimum_track_record",
    "overfitting_probability",
    "pairwise",
    "probabilistic_sharpe",
    "rank_ic",
    "returns_of",
    "sharpe_difference",
    "track",
    "verdicts",
]
