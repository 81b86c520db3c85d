"""One call auction: which orders are admitted, the one price, and who gets what."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]

BUY, SELL = 1, -1
HIGHEST_LIMIT = 10**13
"""In cents."""

REASONS = (
    None,
    "there was not enough cash",
    "there were not enough shares",
    "it would trade with the trader's own sell order",
)
ADMITTED, NO_CASH, NO_SHARES, CROSSED = range(4)


class Orders(NamedTuple):
    """The orders of one round, as columns."""

    trader: Ints
    """The trader's number, from 0."""
    side: Ints
    limit: Ints
    """In cents, 1 or more."""
    shares: Ints

    @classmethod
    def of(cls, rows: Sequence[tuple[int, int, int, int]]) -> "Orders":
        """The orders in rows of trader, side, limit and shares."""
        return cls(*np.array(rows, np.int64).reshape(-1, 4).T)

    @classmethod
    def join(cls, parts: Sequence["Orders"]) -> "Orders":
        """All of `parts`, sorted by trader, so that it does not matter who answered first."""
        columns: Ints = np.concatenate([np.empty((4, 0), np.int64), *parts], axis=1)
        return cls(*columns[:, np.argsort(columns[0], kind="stable")])


def _before(trader: Ints, amounts: Ints) -> Ints:
    """For each order, the sum over its trader's earlier ones."""
    earlier = amounts.cumsum() - amounts
    return earlier - earlier[trader.searchsorted(trader)]


def admit(orders: Orders, cash: Ints, held: Ints) -> tuple[Ints, Ints]:
    """How many of each order's shares are admitted, and the reason where that is not all.

    A trader's buys, each at its limit, must fit their cash, and their sales their shares. Earlier
    orders have the first claim. `orders` are sorted by trader.
    """
    trader, side, limit, shares = orders
    buys = side == BUY
    lowest_ask = np.full(len(cash), HIGHEST_LIMIT + 1)
    np.minimum.at(lowest_ask, trader[~buys], limit[~buys])
    crossed = buys & (limit >= lowest_ask[trader])
    budget, cost = np.where(buys, cash[trader], held[trader]), np.where(buys, limit, 1)
    # Cut to the whole budget first, so that no product can overflow.
    wanted = np.where(crossed, 0, np.minimum(shares, budget // cost))
    claims = wanted * cost
    taken = np.where(buys, _before(trader, claims * buys), _before(trader, claims * ~buys))
    allowed = np.minimum(wanted, np.maximum(budget - taken, 0) // cost)
    short = np.where(crossed, CROSSED, np.where(buys, NO_CASH, NO_SHARES))
    return allowed, np.where(allowed < shares, short, ADMITTED)


def clear(orders: Orders, rng: np.random.Generator) -> tuple[int | None, Ints]:
    """The price in cents, or None if no bid meets an ask, and the shares that each order trades.

    The price trades the most shares, and leaves no better-priced order unfilled. Of the prices
    that do, it is the middle one. Orders at the same limit are served in a random order.
    """
    _, side, limit, shares = orders
    filled = np.zeros_like(shares)
    lot, coin = rng.permutation(len(side)), int(rng.integers(2))
    lot = lot[shares[lot] > 0]
    ranked = lot[np.argsort(-side[lot] * limit[lot], kind="stable")]
    bids, asks = ranked[side[ranked] == BUY], ranked[side[ranked] == SELL]
    if not (len(bids) and len(asks)) or limit[bids[0]] < limit[asks[0]]:
        return None, filled
    demand, supply = shares[bids].cumsum(), shares[asks].cumsum()
    offered = np.append(0, supply)[limit[asks].searchsorted(limit[bids], "right")]
    volume = np.minimum(demand, offered).max()
    for queue, total in (bids, demand), (asks, supply):
        filled[queue] = np.clip(volume - total + shares[queue], 0, shares[queue])
    traded, waiting = filled > 0, filled < shares
    low = limit[np.where(side == BUY, waiting, traded)].max()
    high = limit[np.where(side == BUY, traded, waiting)].min()
    return int(low + high + coin) // 2, filled
