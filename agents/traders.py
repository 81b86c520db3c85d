"""What users name or write in a market of agents: rule traders, and posts for its board.

A rule trader quotes for a whole team at once, as arrays with a place for each member.
"""

from dataclasses import dataclass
from typing import Annotated, Protocol

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ..sim.auction.clearing import BUY, HIGHEST_LIMIT, SELL, Ints, Orders
from ..sim.auction.exchange import Floor
from ..sim.market import Floats
from ..sim.proposals import Proposal
from .parts import Fraction, part

Spread = Annotated[float, Field(ge=0, lt=1)]
Quotes = tuple[Floats, Floats]
"""Each member's bid and ask, in dollars. NaN is none."""


@dataclass(slots=True)
class Posting(Proposal):
    """A proposal with a message for the board."""

    post: str = ""


class RuleTrader(Protocol):
    """A rule that quotes for every member of a team at once."""

    @property
    def size(self) -> float:
        """The share of its cash that it bids with, and of its shares that it offers."""
        ...

    def quote(self, floor: Floor, cash: Floats, shares: Ints, draws: Floats) -> Quotes:
        """Each member's bid and ask. `draws` holds a fresh standard normal number for each."""
        ...


def _one_side(limit: Floats, buys: NDArray[np.bool_]) -> Quotes:
    return np.where(buys, limit, np.nan), np.where(buys, np.nan, limit)


@part
class value:
    """Misjudges the value by about `noise`, bids `margin` under that, and asks as far over."""

    noise: Spread = 0.05
    margin: Spread = 0.01
    size: Fraction = 0.5

    def quote(self, floor: Floor, cash: Floats, shares: Ints, draws: Floats) -> Quotes:
        estimate = floor.value * np.exp(self.noise * draws)
        return estimate * (1 - self.margin), estimate * (1 + self.margin)


@part
class momentum:
    """Expects `gain` times the mean move of the last `lookback` rounds, give or take `noise`.

    It buys up to the price that it expects if that is a rise, and else sells down to it. What it
    makes of a trend levels off at `reach`, so that there is always someone on the other side.
    Over the last `foresight` rounds, as the end nears, it comes to expect a return to the value.
    """

    lookback: Annotated[int, Field(ge=1)] = 1
    gain: Annotated[float, Field(ge=0, le=10)] = 2.0
    reach: Fraction = 0.20
    noise: Spread = 0.20
    foresight: Annotated[int, Field(ge=0)] = 4
    size: Fraction = 0.5

    def quote(self, floor: Floor, cash: Floats, shares: Ints, draws: Floats) -> Quotes:
        past = floor.quotes[-1 - self.lookback :]
        trend = np.log(past[-1] / past[0]) / max(1, len(past) - 1)
        onward = self.reach * np.tanh(self.gain * trend / self.reach)
        back = np.log(max(floor.value, 0.01) / floor.price)
        sober = max(0, 1 - (floor.rounds - floor.round) / self.foresight) if self.foresight else 0
        expected = (1 - sober) * onward + sober * back + self.noise * draws
        return _one_side(floor.price * np.exp(expected), expected > 0)


@part
class noise:
    """Draws a limit about `spread` from the last price: a bid if it is above, and else an ask."""

    spread: Spread = 0.10
    size: Fraction = 0.25

    def quote(self, floor: Floor, cash: Floats, shares: Ints, draws: Floats) -> Quotes:
        return _one_side(floor.price * np.exp(self.spread * draws), draws > 0)


@part
class market_maker:
    """Quotes both sides `spread` apart around the last price, and shifts both by up to `skew` to
    get back to half its wealth in shares."""

    spread: Annotated[float, Field(gt=0, lt=1)] = 0.04
    skew: Spread = 0.10
    size: Fraction = 0.25

    def quote(self, floor: Floor, cash: Floats, shares: Ints, draws: Floats) -> Quotes:
        held = shares * floor.price
        middle = floor.price * (1 + self.skew * (cash - held) / np.maximum(cash + held, 0.01))
        return middle * (1 - self.spread / 2), middle * (1 + self.spread / 2)


RULE_TRADERS: dict[str, type[RuleTrader]] = {
    each.__name__: each for each in (value, momentum, noise, market_maker)
}
"""The built-in rule traders by name."""


def team_orders(
    trader: RuleTrader, floor: Floor, first: int, cash: Ints, shares: Ints, rng: np.random.Generator
) -> Orders:
    """The orders of a team whose first member has the number `first`. `cash` is in cents."""
    quotes = trader.quote(floor, cash / 100, shares.copy(), rng.standard_normal(len(cash)))
    bids, asks = (np.broadcast_to(np.array(each, float), len(cash)) for each in quotes)
    limits = np.array([np.floor(bids * 100 + 1e-6), np.maximum(np.ceil(asks * 100 - 1e-6), 1)])
    quoted = limits >= 1
    limits = np.where(quoted, np.minimum(limits, HIGHEST_LIMIT), 1).astype(np.int64)
    most = np.array([cash // limits[0], shares])
    # Rounded at random, so that a member with few shares still trades its share of them.
    sizes = (trader.size * most + rng.random(most.shape)).astype(np.int64) * quoted
    kind, member = np.nonzero(sizes > 0)
    side = np.where(kind, SELL, BUY)
    return Orders(first + member, side, limits[kind, member], sizes[kind, member])
