"""Which parameter set is the best."""

import numpy as np

from ...sim.errors import SettingError, unknown
from .trials import METRICS, Trials

HIGHER = (
    "sharpe",
    "sortino",
    "calmar",
    "total_return",
    "annual_return",
    "final_equity",
    "win_rate",
    "profit_factor",
    "alpha",
)
LOWER = ("max_drawdown", "max_drawdown_bars", "volatility")


def require_metric(metric: str) -> None:
    if metric not in HIGHER + LOWER:
        raise SettingError(unknown("metric to choose by", metric, HIGHER + LOWER))


def ranked(trials: Trials, metric: str) -> list[int]:
    """The sets that traded and have this metric, from the best down. Ties keep the grid's order."""
    scores = trials.metrics[:, METRICS.index(metric)] * (1 if metric in LOWER else -1)
    usable = np.isfinite(scores) & (trials.metrics[:, METRICS.index("fills")] > 0)
    usable &= [failure is None for failure in trials.failures]
    candidates = np.flatnonzero(usable)
    return candidates[np.argsort(scores[candidates], kind="stable")].tolist()
