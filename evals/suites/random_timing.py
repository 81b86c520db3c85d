"""Random timing: an agent's own positions, moved to other days and traded by the same broker."""

from dataclasses import dataclass

import numpy as np

from ...sim.broker import Broker
from ...sim.kernel.metrics import MEASURES
from ...sim.kernel.records import EQUITY
from ...sim.market import Floats
from ...sim.proposals import ProposedOrder
from ..stats.tracks import bar_returns
from .positions import Positions

Targets = dict[int, list[dict[int, float]]]
"""By the bar of the decision: symbols' signed weights, and any that they took later in that bar."""


@dataclass(frozen=True)
class RandomTiming:
    """The returns of a run's shifted positions, and their mean exposure and turnover."""

    returns: Floats
    """`[shift, bar]`."""
    exposure: float
    turnover: float


def shifts_for(runs_a_day: int) -> int:
    """How many shifts each run needs, so that a day's average is over a dozen or more."""
    return max(2, -(-12 // runs_a_day))


def offsets(bars: int, count: int, seed: tuple[int, ...]) -> list[int]:
    """One from each equal part of the middle half of the span.

    A small shift would keep the agent's timing. A nearly whole one would put each position just
    before the prices that it was a reaction to, which is look-ahead.
    """
    places = (np.arange(count) + np.random.default_rng(seed).random(count)) / count
    return (bars * (0.25 + places / 2)).astype(int).tolist()


def returns_from_cash(levels: Floats, cash: float) -> Floats:
    """A fill at the first close has paid its costs by the first mark, and they must count."""
    return bar_returns(np.append(cash, levels[1:]))


def random_timing(
    held: Positions, broker: Broker, count: int, seed: tuple[int, ...]
) -> RandomTiming:
    """Rotate the positions round the span by `count` offsets, and trade each on `broker`."""
    bars, lag = held.weights.shape[1], int(broker.settings.fill == "open")
    slots, first = max(1, bars - lag), broker.bar_data.first
    targets = _targets(held, lag)
    returns, measures = np.empty((count, bars - 1)), np.empty((count, len(MEASURES)))
    for row, offset in enumerate(offsets(slots, count, seed)):
        shifted = {(slot + offset) % slots: each for slot, each in targets.items()}
        opening: list[float] = held.weights[:, min(-offset % slots + lag, bars - 1)].tolist()
        at_once, *later = shifted.get(0, [{}])
        shifted[0] = [dict(enumerate(opening)) | at_once, *later]
        broker.reset()
        for slot in sorted(shifted):
            _trade(broker, first + slot, shifted[slot], lag)
        broker.advance(first + bars - 1)
        broker.finish(measures[row])
        returns[row] = returns_from_cash(broker.ledger.curve[EQUITY, :bars], broker.settings.cash)
    exposure, turnover = (measures[:, MEASURES.index(name)] for name in ("exposure", "turnover"))
    return RandomTiming(returns, float(exposure.mean()), float(turnover.mean()))


def _targets(held: Positions, lag: int) -> Targets:
    targets: Targets = {0: [{}]}
    sides: dict[int, float] = {}
    for bar, symbol, weight in held.moves:
        turns = targets.setdefault(max(0, bar - lag), [])
        turn = sum(symbol in each for each in turns)
        # A change of sides is two fills and one order.
        if turn and not turns[turn - 1][symbol] and weight * sides.get(symbol, 0) < 0:
            turn -= 1
        if turn == len(turns):
            turns.append({})
        turns[turn][symbol], sides[symbol] = weight, weight or sides.get(symbol, 0)
    # The agent began with nothing, so where its end meets its start every weight is set anew.
    targets[0][0] = dict.fromkeys(range(len(held.weights)), 0.0) | targets[0][0]
    return targets


def _trade(broker: Broker, bar: int, turns: list[dict[int, float]], lag: int) -> None:
    broker.advance(bar)
    broker.place(_orders(broker, turns[0]))
    # A position that was stopped out on its first bar was still paid for. It goes at the close.
    for weights in turns[1:]:
        broker.advance(bar + lag)
        broker.place(_orders(broker, weights))
        broker.entry_point("settle")(broker.ledger)


def _orders(broker: Broker, targets: dict[int, float]) -> list[ProposedOrder]:
    equity = float(broker.account["equity"][0])
    if equity <= 0:
        return []
    held, prices = broker.slots["held"], broker.slots["price"]
    orders: list[ProposedOrder] = []
    for index, weight in targets.items():
        # A symbol that is not listed yet has no price.
        symbol, shares = broker.bar_data.market.symbols[index], held.item(index)
        have: float = shares and shares * prices.item(index) / equity
        if not weight:
            # With nothing held, an entry may still be waiting for the symbol to trade.
            action = "sell" if have > 0 else "cover" if have else "cancel"
            orders.append(ProposedOrder(symbol, action))
        elif weight > 0:
            orders.append(ProposedOrder(symbol, "buy" if weight > have else "sell", weight))
        else:
            orders.append(ProposedOrder(symbol, "short" if weight < have else "cover", -weight))
    return orders
