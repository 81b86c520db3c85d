"""What a rule sees: the real view, and what is already on its way to the broker."""

import math
from collections import defaultdict
from typing import Any

from ...sim import Asset, ProposedOrder, View
from ...sim.asset import Cursor, WorkingOrder
from ...sim.broker import Broker
from ...sim.validity import ENTRIES

Order = ProposedOrder | WorkingOrder


def side(order: Order) -> int:
    """Which kind of position an order is about: 1 for long, -1 for short."""
    return 1 if order.action in ("buy", "sell") else -1


class RuleView(View):
    def __init__(self, broker: Broker, cursor: Cursor) -> None:
        super().__init__(broker, cursor)
        self.confidence = 1.0
        """The proposal's. It is 0 if a model gave none, and 1 if code did."""
        self._states: dict[int, dict[str, Any]] = defaultdict(dict)
        self.begin()

    def state(self, rule: object) -> dict[str, Any]:
        """Where a rule keeps what it must remember. It is empty when a run starts."""
        return self._states[id(rule)]

    def planned(self, symbol: str) -> float:
        """The position's weight, as a positive number, once the orders before this one fill."""
        return self._targets.get(symbol, 0.0) + self._extras.get(symbol, 0.0)

    @property
    def planned_exposure(self) -> float:
        return sum(self._targets.values()) + sum(self._extras.values())

    @property
    def planned_turnover(self) -> float:
        """The weight that the orders before this one will trade."""
        return self._turnover

    def last_opened(self, symbol: str) -> int | None:
        """The bar on which the symbol's latest position was opened."""
        trades = self._broker.ledger.trades[: self._broker.account["trades"][0]]
        own = trades["entry_bar"][trades["symbol"] == self.symbols.index(symbol)]
        return int(own[-1]) - self._tape.first if len(own) else None

    def arrivals(self, kind: str) -> bool:
        """Whether a row of a feed has become known since the previous close."""
        newest, bar = self.feed(kind, limit=1)["known_at"], self._cursor.bar
        return bool(
            len(newest) and (not bar or newest.iloc[0] > self._tape.market.closing_times()[bar - 1])
        )

    def begin(self) -> None:
        """Start on a proposal, from the positions and the working entries."""
        held = [asset for asset in self.assets if asset.shares]
        # An order for a weight tops a position up, and one for shares or cash adds to it. Adding
        # the second kind on top of the largest of the first holds whichever order they fill in.
        self._targets = {asset.symbol: abs(asset.weight) for asset in held}
        self._sides = {asset.symbol: math.copysign(1, asset.shares) for asset in held}
        self._extras: dict[str, float] = {}
        self._entered: set[str] = set()
        self._turnover = 0.0
        self._spare = max(self.cash, 0.0) / self.equity if self.equity > 0 else 0.0

    def count_working(self, cancelled: set[str]) -> None:
        for asset in self.assets if self._broker.account["working"][0] else ():
            for order in asset.orders if asset.symbol not in cancelled else ():
                if order.action in ENTRIES:
                    self.enter(asset, order)

    def leave(self, asset: Asset, order: ProposedOrder) -> None:
        """Count an exit, if it is sure to come before the entries."""
        held = self._targets.get(asset.symbol, 0.0)
        resting = order.limit or order.stop or order.trail
        if resting or not asset.trading or self._sides.get(asset.symbol) != side(order):
            return
        left = min(held, order.weight or 0.0)
        if order.shares is not None:
            left = max(0.0, held - order.shares * asset.price / max(self.equity, 1e-9))
        self._turnover += held - left
        self._spare += held - left
        self._targets[asset.symbol] = left

    def opposed(self, order: ProposedOrder) -> bool:
        """Whether an entry on the other side is already on its way."""
        return order.symbol in self._entered and self._sides[order.symbol] != side(order)

    def turn(self, order: Order, symbol: str) -> None:
        """An entry against a position closes that position first."""
        if self._sides.get(symbol, side(order)) != side(order):
            self._turnover += self._targets.pop(symbol, 0.0)
        self._sides[symbol] = side(order)

    def plan(self) -> Any:
        """What `restore` needs to undo a `turn`."""
        return dict(self._targets), dict(self._sides), self._turnover

    def restore(self, plan: Any) -> None:
        self._targets, self._sides, self._turnover = plan

    def extra(self, symbol: str) -> float:
        return self._extras.get(symbol, 0.0)

    def size(self, asset: Asset, order: Order) -> float:
        """The weight that an entry leads to, however its size is given."""
        if order.weight is not None:
            return order.weight + self.extra(asset.symbol)
        return self.planned(asset.symbol) + self._added(asset, order)

    def enter(self, asset: Asset, order: Order) -> None:
        symbol = asset.symbol
        self.turn(order, symbol)
        before = self.planned(symbol)
        if order.weight is not None:
            self._targets[symbol] = max(self._targets.get(symbol, 0.0), order.weight)
        else:
            self._extras[symbol] = self.extra(symbol) + self._added(asset, order)
        self._entered.add(symbol)
        self._turnover += self.planned(symbol) - before
        if order.cash_fraction is not None and not (order.limit or order.stop):
            self._spare *= 1 - order.cash_fraction

    def _added(self, asset: Asset, order: Order) -> float:
        if self.equity <= 0:
            return math.inf
        if order.cash_fraction is not None:
            on_margin = self.shorts or self.leverage > 1
            return order.cash_fraction * (self.leverage if on_margin else self._spare)
        shares = order.shares or 0.0
        if asset.shares * side(order) < 0:
            shares = max(0.0, shares - abs(asset.shares))
        return shares * max(asset.price, order.stop or 0.0, order.limit or 0.0) / self.equity
