"""What a scheme may read: the same in an environment and in a trained policy's run."""

from functools import cached_property
from typing import Any, Self
from weakref import WeakKeyDictionary

import pandas as pd

from ..asset import Asset, Cursor
from ..bar_data import BarData
from ..broker import Broker
from ..errors import SettingError
from ..kernel import records as r
from ..view import View
from .feature_table import FeatureTable

_boards: WeakKeyDictionary[BarData, FeatureTable] = WeakKeyDictionary()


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
        entry = self.asset.entry_price
        return 0.0 if entry is None else self.size * (self.asset.price - entry)

    def __bool__(self) -> bool:
        return self.size != 0

    def __repr__(self) -> str:
        return f"Position({self.asset.symbol!r}, size={self.size:g})"


class Account:
    """The read-only side of the broker."""

    def __init__(self, broker: Broker, cursor: Cursor) -> None:
        self._broker, self._cursor = broker, cursor
        self._equity, self._cash = broker.reader("equity"), broker.reader("cash")

    @cached_property
    def positions(self) -> dict[str, Position]:
        symbols = enumerate(self._broker.bar_data.market.symbols)
        return {name: Position(Asset(self._broker, self._cursor, at, None)) for at, name in symbols}

    @property
    def equity(self) -> float:
        return self._equity[0]

    @property
    def cash(self) -> float:
        return self._cash[0]

    @property
    def unrealized_pnl(self) -> float:
        return sum(each.unrealized_pnl for each in self.positions.values())

    @property
    def equity_history(self) -> "pd.Series[float]":
        """The equity at each close of the episode so far."""
        first, bar = self._broker.account[["first", "bar"]][0].tolist()
        times = pd.DatetimeIndex(self._broker.bar_data.times[first : bar + 1], name="time")
        curve: Any = self._broker.ledger.curve[r.EQUITY, : len(times)]
        return pd.Series(curve.copy(), times, name="equity")


class Scene:
    """The market and the account as of one close. `TradingEnv` is one."""

    closed_return = 0.0
    """The sum of the log returns, net of costs, of the trades that the last step closed."""

    def __init__(self, broker: Broker, cursor: Cursor) -> None:
        if (board := _boards.get(broker.bar_data)) is None:
            board = _boards[broker.bar_data] = FeatureTable(broker.bar_data)
        self._board, self._cursor, self._broker = board, cursor, Account(broker, cursor)
        self.symbols, self.features = board.symbols, board.features
        self.starting_cash = broker.settings.cash

    @classmethod
    def of(cls, view: View) -> Self:
        """The scene of an agent's view. It moves on with the view, and is never masked."""
        return cls(view._broker, view._cursor)  # pyright: ignore[reportPrivateUsage]

    @property
    def positions(self) -> dict[str, Position]:
        return self._broker.positions

    @property
    def position(self) -> Position:
        if len(self.symbols) != 1:
            raise SettingError("The market has several symbols: use env.positions[symbol].")
        return self._broker.positions[self.symbols[0]]

    @property
    def equity(self) -> float:
        return self._broker.equity

    @property
    def cash(self) -> float:
        return self._broker.cash

    @property
    def current_step(self) -> int:
        """The row of the data that has just closed."""
        return self._cursor.bar

    @property
    def current_time(self) -> pd.Timestamp:
        return self._board.times[self._cursor.bar]

    @property
    def data(self) -> pd.DataFrame:
        """`Open` to `Volume` and the features, up to now. Several symbols are a second level."""
        return self._board.frame(self._cursor.bar)

    def window(self, features: tuple[str, ...], size: int) -> Any:
        """The last `size` rows of some columns of `data`, as float32 and without pandas' cost."""
        return self._board.window(features, self._cursor.bar, size)

    def earliest(self, observer: Any, window_size: int) -> int:
        """The first row with a full window of known values before it."""
        named: Any = getattr(observer, "features", None)
        read = self.features if named is None else [n for n in named if n in self._board.names]
        own = getattr(observer, "window_size", None) or 0
        return self._board.first_known(read) + max(window_size, own)
