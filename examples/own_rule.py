"""A rule of your own, after the default ones."""

from tradetrial.agents import Rulebook, rules
from tradetrial.graphs import hybrid


def small_in_a_downtrend(order, view):
    """Under the 200-bar average, hold at most 10%."""
    asset = view[order.symbol]
    if asset.price < asset.sma(200) and order.weight > 0.1:
        return rules.tune(weight=0.1, reason="the price is under its 200-bar average")
    return rules.PASS


agent = hybrid(rulebook=Rulebook.default(small_in_a_downtrend))
