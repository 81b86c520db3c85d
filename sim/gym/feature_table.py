"""A market's columns on one calendar, as schemes read them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ..bar_data import BarData
from ..errors import DataError, SettingError, unknown
from ..market import FIELDS, VOLUME, Floats

Observed = NDArray[np.float32]

LARGEST = float(np.finfo(np.float32).max)
PRICES = tuple(name.title() for name in FIELDS)


def observed(values: ArrayLike) -> Observed:
    """Numbers that a network can take: what is not known yet is 0."""
    return np.nan_to_num(np.clip(values, -LARGEST, LARGEST)).astype(np.float32, order="C")


class FeatureTable:
    """The prices and features of every symbol, by time.

    A gap keeps the last known value, so that no row depends on a later one.
    """

    def __init__(self, bar_data: BarData) -> None:
        self.symbols, self.features = bar_data.market.symbols, tuple(bar_data.market.features)
        self.times = pd.DatetimeIndex(bar_data.times, name="time")
        self.names = (*PRICES, *self.features)
        shape = len(self.times), len(self.names), len(self.symbols)
        values, units = np.empty(shape), None
        for index in range(len(self.symbols)):
            series = bar_data.series(index)
            for at, own in enumerate((*series.bars, *series.prices.features.values())):
                values[:, at, index] = series.on_calendar(own)
            if series.units is not None and series.splits is not None:
                units = np.ones(shape) if units is None else units
                units[:, :VOLUME, index] = series.on_calendar(1 / series.units)[:, None]
                units[:, VOLUME, index] = series.on_calendar(series.splits)
        flat = np.where(np.isfinite(values), values, np.nan).reshape(shape[0], -1)
        self.values: Floats = pd.DataFrame(flat).ffill().to_numpy().reshape(shape)
        """`[time, name, symbol]`. Prices are in the shares of the first bar."""
        self._restating = None if units is None else np.nan_to_num(units, nan=1.0)
        self._tables: dict[tuple[str, ...], tuple[Observed, Observed | None]] = {}

    @cached_property
    def _frame(self) -> pd.DataFrame:
        several = pd.MultiIndex.from_product([self.names, self.symbols])
        columns = several if len(self.symbols) > 1 else list(self.names)
        return pd.DataFrame(self.values.reshape(len(self.times), -1), self.times, columns)

    def frame(self, bar: int) -> pd.DataFrame:
        """All rows up to `bar`, restated for splits and dividends to compare with its prices."""
        rows = self._frame.iloc[: bar + 1]
        return rows if self._restating is None else rows * self._restating[bar].ravel()

    def columns(self, names: Sequence[str]) -> list[int]:
        """The index of each of these columns."""
        known = {name: at for at, name in enumerate(self.names)}
        for name in names:
            if name not in known:
                raise SettingError(unknown("feature", name, known))
        return [known[name] for name in names]

    def table(self, names: tuple[str, ...]) -> tuple[Observed, Observed | None]:
        """Some columns as `[time, name and symbol]`, and any factors that restate them by time."""
        if (found := self._tables.get(names)) is None:

            def pick(values: Floats) -> Observed:
                return observed(values[:, self.columns(names)].reshape(len(values), -1))

            factors = None if self._restating is None else pick(self._restating)
            found = self._tables[names] = pick(self.values), factors
        return found

    def window(self, names: tuple[str, ...], bar: int, size: int) -> Observed:
        """The last `size` rows of some columns, up to `bar` and restated for its prices."""
        table, factors = self.table(names)
        rows = table[bar + 1 - size : bar + 1]
        return rows.copy() if factors is None else rows * factors[bar]

    def windows(self, names: tuple[str, ...], size: int) -> Observed | None:
        """Each bar's window, as views of one array. None where windows have to be restated."""
        table, factors = self.table(names)
        if factors is not None or size > len(table):
            return None
        padded = np.pad(table, ((size - 1, 0), (0, 0)))
        return np.lib.stride_tricks.sliding_window_view(padded, size, axis=0).swapaxes(1, 2)

    def first_known(self, names: Sequence[str]) -> int:
        """The first bar on which each of these columns has a value for some symbol."""
        known = np.asarray(~np.isnan(self.values[:, self.columns(names)]).all(axis=2))
        for name, ever in zip(names, known[-1], strict=True):
            if not ever:
                raise DataError(f"The column {name!r} has no values, so it cannot be observed.")
        return int(known.all(axis=1).argmax())
