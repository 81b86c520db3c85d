"""How far one Sharpe ratio can be trusted, after Bailey and López de Prado (2012, 2014).

Every Sharpe ratio here is per bar: a yearly one over the root of the bars in a year.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from ...sim.errors import DataError, SettingError
from ...sim.market import Floats

NORMAL = NormalDist()

NOISE = 1e-7
"""A deviation under this share of the returns' size is the rounding of equal returns."""


def sharpe_ratios(mean: Floats | float, square: Floats | float, bars: Floats | int) -> Floats:
    """Sharpe ratios per bar, from the mean return and the mean squared return over `bars`.

    Returns that never vary give 0.
    """
    variance = square - mean * mean
    risky = variance > NOISE**2 * square
    return mean * np.sqrt((1 - 1 / bars) / np.where(risky, variance, np.inf))


def finite(returns: ArrayLike, dimensions: int) -> Floats:
    """The returns as an array. Raises `DataError` if one is missing or the shape is wrong."""
    values = np.asarray(returns, float)
    if values.ndim != dimensions or not np.isfinite(values).all():
        shape = "a series" if dimensions == 1 else "a table"
        raise DataError(f"Returns must be {shape} of numbers, with none missing.")
    return values


def require_probability(name: str, value: float) -> None:
    """Raise `SettingError` unless the setting `name` is strictly between 0 and 1."""
    if not 0 < value < 1:
        raise SettingError(f"Bad value {value!r} for {name}: give a fraction (0.05 means 5%).")


@dataclass(frozen=True)
class Moments:
    """All that these statistics need to know of a series of returns."""

    sharpe: float
    bars: int
    skew: float = 0.0
    kurtosis: float = 3.0
    """3 for normal returns."""

    @classmethod
    def of(cls, returns: "ArrayLike | Moments") -> "Moments | None":
        """The moments of a series of returns, or None if it has no Sharpe ratio."""
        if isinstance(returns, Moments):
            return returns if returns.bars > 1 else None
        values = finite(returns, 1)
        if len(values) < 2 or not values.std() > NOISE * abs(values).max():
            return None
        scores: Floats = (values - values.mean()) / values.std()
        sharpe = float(values.mean() / values.std(ddof=1))
        return cls(sharpe, len(values), float(np.mean(scores**3)), float(np.mean(scores**4)))

    @property
    def spread(self) -> float:
        """The Sharpe ratio's standard error, times the root of the number of bars."""
        variance = 1 - self.skew * self.sharpe + (self.kurtosis - 1) / 4 * self.sharpe**2
        return math.sqrt(max(variance, NOISE))


def probabilistic_sharpe(returns: ArrayLike | Moments, benchmark: float = 0.0) -> float | None:
    """The confidence that the true Sharpe ratio is above `benchmark`."""
    if (seen := Moments.of(returns)) is None:
        return None
    return NORMAL.cdf((seen.sharpe - benchmark) * math.sqrt(seen.bars - 1) / seen.spread)


def expected_best_sharpe(trials: int, variance: float) -> float:
    """The best Sharpe ratio to expect of `trials` with no skill, whose ratios have `variance`."""
    if trials < 1 or not variance >= 0:
        raise SettingError("Give at least one trial, and a variance of 0 or more.")
    if trials == 1:
        return 0.0
    near, far = (-NORMAL.inv_cdf(1 / count) for count in (trials, trials * math.e))
    return math.sqrt(variance) * (near + np.euler_gamma * (far - near))


def deflated_sharpe(returns: ArrayLike | Moments, trials: int, variance: float) -> float | None:
    """The confidence that the best of `trials`, which had these returns, is more than luck.

    `variance` is that of the Sharpe ratios of all the trials.
    """
    return probabilistic_sharpe(returns, expected_best_sharpe(trials, variance))


def minimum_track_record(
    returns: ArrayLike | Moments, benchmark: float = 0.0, confidence: float = 0.95
) -> float | None:
    """How many bars like these show a Sharpe ratio above `benchmark`. None if it is not above."""
    require_probability("confidence", confidence)
    if (seen := Moments.of(returns)) is None or seen.sharpe <= benchmark:
        return None
    return 1 + (seen.spread * NORMAL.inv_cdf(confidence) / (seen.sharpe - benchmark)) ** 2
