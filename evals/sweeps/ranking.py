"""Which parameter set is the best."""

import numpy as np

from ...sim.errors import SettingError, unknown
from .runner import METRICS, SetResults

HIGHER_IS_BETTER = (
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
LOWER_IS_BETTER = ("max_drawdown", "max_drawdown_bars", "volatility")


def require_metric(metric: str) -> None:
    """Refuse a metric that sets cannot be ranked by."""
    if metric not in HIGHER_IS_BETTER + LOWER_IS_BETTER:
        raise SettingError(
            unknown("metric to choose by", metric, HIGHER_IS_BETTER + LOWER_IS_BETTER)
        )


def ranked(results: SetResults, metric: str) -> list[int]:
    """The sets that traded and have this metric, from the best down. Ties keep the grid's order."""
    scores = results.metrics[:, METRICS.index(metric)] * (1 if metric in LOWER_IS_BETTER else -1)
    usable = np.isfinite(scores) & (results.metrics[:, METRICS.index("fills")] > 0)
    usable &= [failure is None for failure in results.failures]
    candidates = np.flatnonzero(usable)
    return candidates[np.argsort(scores[candidates], kind="stable")].tolist()
