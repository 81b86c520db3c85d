"""Real prices that need no download: Quandl's WIKI Prices, which are in the public domain."""

from dataclasses import replace
from functools import cache
from importlib.metadata import distribution

import pandas as pd

from ..errors import DataError, unknown
from ..market import Market
from .loader import load
from .symbol_history import quietly


def sample(*symbols: str) -> Market:
    """Daily bars up to 2013-03-01 for AAPL (the default), FB, GOOG, IBM or MSFT."""
    frames = _frames()
    for symbol in symbols:
        if symbol not in frames:
            raise DataError(unknown("sample symbol", symbol, frames))
    # The one doubt that the reader has, Apple's fall in September 2000, is a real move.
    with quietly():
        market = load({symbol: frames[symbol] for symbol in symbols or ("AAPL",)})
    return replace(market, source="sample prices", notes=())


@cache
def _frames() -> dict[str, pd.DataFrame]:
    path = distribution("bokeh_sampledata").locate_file("bokeh_sampledata/_data/stocks.csv.gz")
    rows = pd.read_csv(str(path), index_col="Date", parse_dates=True)
    return {str(symbol): own.drop(columns="Ticker") for symbol, own in rows.groupby("Ticker")}
