"""Returns with the market taken out."""

from ...sim.market import Floats


def after_market(returns: Floats, market: Floats) -> Floats:
    """What is left of returns without the part that a steady holding of the market explains."""
    centred = market - market.mean()
    beta = float(centred @ returns) / float(centred @ centred) if centred.any() else 0.0
    return returns - beta * market
