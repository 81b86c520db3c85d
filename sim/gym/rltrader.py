"""A cursor over a table of bars, with the names that RLTrader's agents call."""

import pandas as pd

from ..data.column_names import key
from ..errors import DataError
from ..market import Market

_FIFTH = 4
"""Where RLTrader's tables have the close: date, open, high, low, close, volume."""


class Environment:
    """Walks through the rows of `chart_data`, a DataFrame or a one-symbol market."""

    def __init__(self, chart_data: pd.DataFrame | Market | None = None) -> None:
        self.set_chart_data(chart_data)

    def set_chart_data(self, chart_data: pd.DataFrame | Market | None) -> None:
        """Take another table, and go back to before its first row."""
        if isinstance(chart_data, Market):
            if len(chart_data.symbols) != 1:
                raise DataError("A chart is one symbol: pass market.select(symbol).")
            chart_data = chart_data.frame(chart_data.symbols[0])
        self.chart_data = chart_data
        self.reset()

    def reset(self) -> None:
        """Go back to before the first row."""
        self.idx = -1
        self.observation: pd.Series | None = None

    def observe(self) -> pd.Series | None:
        """Move to the next row and return it. At the end, stay and return None."""
        if self.chart_data is None:
            raise DataError("There is no chart to observe: call set_chart_data first.")
        if self.idx + 1 >= len(self.chart_data):
            return None
        self.idx += 1
        self.observation = self.chart_data.iloc[self.idx]
        return self.observation

    def get_price(self) -> float | None:
        """The current row's close: the column of that name, or else the fifth."""
        if (row := self.observation) is None:
            return None
        names = [key(str(name)) for name in row.index.get_level_values(0)]
        if "close" not in names and len(names) <= _FIFTH:
            raise DataError("The chart has no column named close, and no fifth column.")
        return float(row.iloc[names.index("close") if "close" in names else _FIFTH])
