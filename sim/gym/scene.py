"""What a scheme may read: the same in an environment and in a trained policy's run."""

from functools import cached_property
from typing import Self
from weakref import WeakKeyDictionary

import pandas as pd

from ..asset import Asset, Cursor
from ..bar_data import BarData
from ..broker import Broker
from ..errors import SettingError
from ..kernel import records as r
from ..view import View
from .feature_table import FeatureTable, Observed

_tables: WeakKeyDictionary[BarData, FeatureTable] = WeakKeyDictionary()


class Position:
    """The holding in one symbol. It is true when there is one."""

    def __init__(self, asset: Asset) -> None:
        self.asset = asset
        """The symbol's prices and indicators so far."""

    @property
    def size(self) -> float:
        """Units held, negative for a short. A whole number is an `int`."""
        shares = self.asset.shares
        return int(shares) if shares.is_integer() else shares

    @property
    def unrealized_pnl(self) -> float:
        """What the position has gained since its entry, in money and before costs."""
        entry = self.asset.entry_price
        return 0.0 if entry is None else self.size * (self.asset.price - entry)

    def __bool__(self) -> bool:
        return self.size != 0

    def __repr__(self) -> str:
        return f"Position({self.asset.symbol!r}, size={self.size:g})"


class AccountView:
    """The read-only side of the broker, which a scheme reads as `env._broker`."""

    def __init__(self, broker: Broker, cursor: Cursor) -> None:
        self._broker, self._cursor = broker, cursor
        self._equity, self._cash = broker.reader("equity"), broker.reader("cash")

    @cached_property
    def positions(self) -> dict[str, Position]:
        """The position in each symbol, flat ones included."""
        symbols = enumerate(self._broker.bar_data.market.symbols)
        return {name: Position(Asset(self._broker, self._cursor, at, None)) for at, name in symbols}

    @property
    def equity(self) -> float:
        """The cash plus the value of all positions."""
        return self._equity[0]

    @property
    def cash(self) -> float:
        """The cash; negative when it is borrowed."""
        return self._cash[0]

    @property
    def unrealized_pnl(self) -> float:
        """What the open positions have gained since their entries, before costs."""
        return sum(each.unrealized_pnl for each in self.positions.values())

    @property
    def equity_history(self) -> "pd.Series[float]":
        """The equity at each close of the episode so far."""
        first, bar = self._broker.account[["first", "bar"]][0].tolist()
        times = pd.DatetimeIndex(self._broker.bar_data.times[first : bar + 1], name="time")
        curve = self._broker.ledger.curve[r.EQUITY, : len(times)]
        return pd.Series(curve.copy(), times, name="equity")


class Scene:
    """The market and the account as of one close. `TradingEnv` is one."""

    closed_return = 0.0
    """The sum of the log returns, net of costs, of the trades that the last step closed."""

    def __init__(self, broker: Broker, cursor: Cursor) -> None:
        if (table := _tables.get(broker.bar_data)) is None:
            table = _tables[broker.bar_data] = FeatureTable(broker.bar_data)
        self._table, self._cursor, self._broker = table, cursor, AccountView(broker, cursor)
        self.symbols, self.features = table.symbols, table.features
        self.starting_cash = broker.settings.cash

    @classmethod
    def of(cls, view: View) -> Self:
        """The scene of an agent's view. It moves on with the view, and is never masked."""
        return cls(view._broker, view._cursor)  # pyright: ignore[reportPrivateUsage]

    @property
    def positions(self) -> dict[str, Position]:
        """The position in each symbol, flat ones included."""
        return self._broker.positions

    @property
    def position(self) -> Position:
        """The position in the only symbol of a one-symbol market."""
        if len(self.symbols) != 1:
            raise SettingError("The market has several symbols: use env.positions[symbol].")
        return self._broker.positions[self.symbols[0]]

    @property
    def equity(self) -> float:
        """The cash plus the value of all positions."""
        return self._broker.equity

    @property
    def cash(self) -> float:
        """The cash; negative when it is borrowed."""
        return self._broker.cash

    @property
    def current_step(self) -> int:
        """The row of the data that has just closed."""
        return self._cursor.bar

    @property
    def current_time(self) -> pd.Timestamp:
        """The time of the bar that has just closed."""
        return self._table.times[self._cursor.bar]

    @property
    def data(self) -> pd.DataFrame:
        """`Open` to `Volume` and the features, up to now. Several symbols are a second level."""
        return self._table.frame(self._cursor.bar)

    def window(self, features: tuple[str, ...], size: int) -> Observed:
        """The last `size` rows of some columns of `data`, as float32 and without pandas' cost."""
        return self._table.window(features, self._cursor.bar, size)

    def earliest(self, observer: object, window_size: int) -> int:
        """The first row with a full window of known values before it."""
        named = getattr(observer, "features", None)
        read = self.features if named is None else [n for n in named if n in self._table.names]
        own = getattr(observer, "window_size", None) or 0
        return self._table.first_known(read) + max(window_size, own)
