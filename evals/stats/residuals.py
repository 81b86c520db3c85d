"""Returns with the market taken out."""

import math

from ...sim.market import Floats
from .sharpe import NOISE


def after_market(returns: Floats, market: Floats) -> Floats:
    """What is left of returns without the part that a steady holding of the market explains."""
    centred = market - market.mean()
    beta = float(centred @ returns) / float(centred @ centred) if centred.any() else 0.0
    return returns - beta * market


def sharpe_after_market(returns: Floats, market: Floats) -> float:
    """The Sharpe ratio a bar of `after_market`, from sums alone. NaN if nothing is left."""
    if (count := len(returns)) < 2:
        return math.nan
    own, other = float(returns.sum()) / count, float(market.sum()) / count
    spread, shared = float(market @ market) - count * other**2, float(market @ returns)
    beta = (shared - count * own * other) / spread if spread > 0 else 0.0
    whole = float(returns @ returns)
    left = whole - count * own**2 - beta**2 * spread
    return (
        (own - beta * other) / math.sqrt(left / (count - 1)) if left > NOISE * whole else math.nan
    )
