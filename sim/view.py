"""The view: all that an agent can see of the market and the account, as of one close."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from .asset import Asset, Cursor
from .broker import Broker
from .errors import SettingError, unknown
from .kernel import records as r
from .kernel.bar_loop import signal_side
from .proposals import Proposal, ProposedOrder
from .signals import Signals, SignalStrategy, as_of, built_in, compute


@dataclass(frozen=True, slots=True)
class Fill:
    """One trade that the broker made. `bar` counts from the run's first, and `value` is money."""

    bar: int
    symbol: str
    shares: float
    """Negative for a sale."""
    value: float
    origin: str
    """`agent`, or what made the broker act: `stop_loss`, `take_profit` and so on."""
    decision_id: int | None
    closes: bool
    """Whether it ended the position."""


class View:
    """The market and the account at the current close. Nothing later can be reached from it.

    A view moves on with the run, so keep its values and not the view itself. With `aliases` it
    shows those names, and prices rebased to 100.
    """

    def __init__(
        self, broker: Broker, cursor: Cursor, aliases: Sequence[str] | None = None
    ) -> None:
        self._broker, self._cursor, self._bar_data = broker, cursor, broker.bar_data
        self._cash, self._equity = broker.reader("cash"), broker.reader("equity")
        self._names = tuple(aliases or self._bar_data.market.symbols)
        shown = aliases or [None] * len(self._names)
        assets = [Asset(broker, cursor, index, alias) for index, alias in enumerate(shown)]
        self.assets = tuple(sorted(assets, key=lambda each: each.symbol) if aliases else assets)
        self.symbols = tuple(asset.symbol for asset in self.assets)
        self._by_symbol = {asset.symbol: asset for asset in assets}
        self._signals: dict[int, tuple[SignalStrategy, list[Signals]]] = {}

    def __getitem__(self, symbol: str) -> Asset:
        try:
            return self._by_symbol[symbol]
        except KeyError:
            raise SettingError(unknown("symbol", symbol, self.symbols)) from None

    @cached_property
    def asset(self) -> Asset:
        """The only symbol of a one-symbol run."""
        if len(self.symbols) > 1:
            raise SettingError("The run has several symbols: use view.assets or view[symbol].")
        return self.assets[0]

    @property
    def bar(self) -> int:
        """The bar's number within the run, from 0. A decision made now has it as its id."""
        return self._cursor.bar - self._bar_data.first

    @property
    def time(self) -> pd.Timestamp:
        """The time of the bar that has just closed."""
        return pd.Timestamp(self._bar_data.times[self._cursor.bar])

    @property
    def bars_a_year(self) -> float:
        """How many bars make a year, such as 252 for daily bars of stocks."""
        return self._bar_data.bars_a_year

    @property
    def cash(self) -> float:
        """The cash in the account; negative when it is borrowed."""
        return self._cash[0]

    @property
    def equity(self) -> float:
        """The cash plus the value of all positions, at this close."""
        return self._equity[0]

    @property
    def starting_cash(self) -> float:
        """The cash with which the run began."""
        return self._broker.settings.cash

    @property
    def exposure(self) -> float:
        """The value of all positions, long and short, over equity."""
        return float(self._broker.account["gross"][0]) / self.equity if self.equity > 0 else 0.0

    @property
    def shorts(self) -> bool:
        """Whether the broker allows shorts."""
        return self._broker.settings.shorts

    @property
    def leverage(self) -> float:
        """The most that all positions may be worth at entry, as a multiple of equity."""
        return self._broker.settings.leverage

    @property
    def feeds(self) -> tuple[str, ...]:
        """The kinds of feed that the run has."""
        return tuple(self._bar_data.market.feeds)

    def feed(self, kind: str, symbol: str | None = None, limit: int | None = None) -> pd.DataFrame:
        """The newest `limit` rows of a feed that were known at this close, oldest first."""
        market = self._bar_data.market
        if kind not in market.feeds:
            raise SettingError(unknown("feed", kind, market.feeds))
        if symbol is not None:
            symbol = market.symbols[self._names.index(self[symbol].symbol)]
        return market.feeds[kind].until(market.closing_times()[self._cursor.bar], symbol, limit)

    def benchmark_change(self, bars: int = 1) -> float:
        """The benchmark's return over the last `bars` bars; NaN if the run has none."""
        levels, bar = self._bar_data.benchmark, self._cursor.bar
        if levels is None or not 0 <= bars <= bar:
            return math.nan
        return float(levels[bar] / levels[bar - bars] - 1)

    def fills(self, since: int = 0) -> list[Fill]:
        """The fills on bar `since` of the run and later, oldest first."""
        ledger, first, found = self._broker.ledger, self._bar_data.first, list[Fill]()
        for number in range(self._broker.account["entries"][0] - 1, -1, -1):
            entry = ledger.entries[number]
            if entry["bar"] < first + since:
                break
            if entry["kind"] == r.FILL:
                order, trade = ledger.orders[entry["order"]], ledger.trades[entry["trade"]]
                asset = self._by_symbol[self._names[entry["symbol"]]]
                last = trade["exit_order"] == entry["order"] and trade["exit_bar"] == entry["bar"]
                found.append(
                    Fill(
                        int(entry["bar"]) - first,
                        asset.symbol,
                        float(entry["shares"]) / asset.scale,
                        float(abs(entry["shares"]) * entry["price"]),
                        r.ORIGINS[int(order["origin"])],
                        None if order["decision"] == r.NONE else int(order["decision"]),
                        bool(last and entry["shares"] * trade["side"] < 0),
                    )
                )
        return found[::-1]

    def fault(self, order: ProposedOrder) -> str | None:
        """Why the broker would reject an order as making no sense, or None."""
        return self._broker.fault(order)

    def signals(self, strategy: SignalStrategy) -> list[tuple[Asset, Signals]]:
        """What an array strategy says of each symbol on this bar: its signals, as booleans."""
        if built_in(strategy):
            return self._scheduled(strategy)
        # An agent's own strategy is shown no later bar, or it could hand those to the agent.
        now = as_of(strategy, self._bar_data, self._cursor.bar)
        return list(zip(self._by_symbol.values(), now, strict=True))

    def _scheduled(self, strategy: SignalStrategy, within: int = 1) -> list[tuple[Asset, Signals]]:
        """The same, from signals that are computed once for the run and checked for look-ahead."""
        if id(strategy) not in self._signals:
            self._signals = dict(list(self._signals.items())[-7:])
            self._signals[id(strategy)] = strategy, compute(strategy, self._bar_data)
        pairs = zip(self._by_symbol.values(), self._signals[id(strategy)][1], strict=True)
        return [(asset, signals.at(self._cursor.bar, within)) for asset, signals in pairs]


def propose(strategy: SignalStrategy, view: View, within: int = 1) -> Proposal | None:
    """What an array strategy asks for on this bar, for a gate or a graph to take further.

    It goes by each symbol's latest signal in the last `within` bars.
    """
    orders: list[ProposedOrder] = []
    reasons: list[str] = []
    for asset, now in view._scheduled(strategy, within):  # pyright: ignore[reportPrivateUsage]
        side = 1 if now.side == "long" else -1
        if signal_side(asset.shares, side, bool(now.entries), bool(now.exits)):
            orders.append(now.exit(asset.symbol) if asset.shares else now.entry(asset.symbol))
            reasons.append(f"{asset.symbol}: {now.why_exit if asset.shares else now.why_enter}.")
    return Proposal(orders, " ".join(reasons)) if orders else None
