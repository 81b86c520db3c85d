"""The built-in tools over prices. None takes a date, so none can look at a later one."""

from typing import Annotated, Literal

import pandas as pd
from pydantic import Field

from ..sim import View
from .tool import tool

_RECENT = 5

Period = Annotated[int, Field(ge=2, le=500)]


def _recent(view: View, symbol: str, name: str, *values: float) -> dict[str, list[float]]:
    rows = [view[symbol].outputs(name, *values, ago=ago) for ago in reversed(range(_RECENT))]
    return {name if key == "real" else key: [row[key] for row in rows] for key in rows[0]}


@tool
def price_history(
    view: View, symbol: str, bars: Annotated[int, Field(ge=1, le=60)] = 20
) -> pd.DataFrame:
    """Recent bars, oldest first."""
    return view[symbol].history(bars)


@tool
def rsi(view: View, symbol: str, period: Period = 14) -> dict[str, list[float]]:
    """RSI, last 5 bars, oldest first."""
    return _recent(view, symbol, "RSI", period)


@tool
def moving_average(
    view: View, symbol: str, period: Period = 50, kind: Literal["SMA", "EMA"] = "SMA"
) -> dict[str, list[float]]:
    """Moving average, last 5 bars."""
    return _recent(view, symbol, kind, period)


@tool
def macd(view: View, symbol: str) -> dict[str, list[float]]:
    """MACD(12, 26, 9), last 5 bars."""
    return _recent(view, symbol, "MACD", 12, 26, 9)


@tool
def bollinger(view: View, symbol: str, period: Period = 20) -> dict[str, list[float]]:
    """Bollinger bands, last 5 bars."""
    return _recent(view, symbol, "BBANDS", period, 2.0, 2.0)


@tool
def atr(view: View, symbol: str, period: Period = 14) -> dict[str, list[float]]:
    """Average true range, last 5 bars."""
    return _recent(view, symbol, "ATR", period)


@tool
def indicator(
    view: View, symbol: str, name: str, period: Annotated[int, Field(ge=0, le=1000)] = 0
) -> dict[str, list[float]]:
    """Any TA-Lib indicator by name, such as ADX, last 5 bars."""
    return _recent(view, symbol, name, *([period] if period else []))


PRICE_TOOLS = (price_history, rsi, moving_average, macd, bollinger, atr, indicator)
