"""The prices around one decision, as a drawing that needs no script."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from ....evals.runs.trace import DecisionTrace, Row
from ....sim.market import CLOSE
from ..stored_runs import ShownRun

WIDTH, HEIGHT, _MARGIN = 400, 130, 10
_BEFORE, _AFTER = 40, 20


@dataclass(frozen=True)
class Sparkline:
    """Closing prices before and after a decision, in the pixels of an SVG."""

    symbol: str
    close: float
    seen: str
    unseen: str
    """The points of a polyline, as are those of `seen`."""
    now: float
    """Where the decision is, in pixels from the left."""
    fills: list[tuple[float, float, str]]
    """The x, the y and the side of each."""
    first: datetime
    last: datetime


def sparkline(run: ShownRun, decision: DecisionTrace, about: str) -> Sparkline | None:
    """The sparkline of `about`, else of the first symbol ordered, else of the run's only symbol.

    None if there is no such symbol, or if it has under two bars.
    """
    bar_data, symbols = run.bar_data, run.bar_data.market.symbols
    orders: list[Row] = [*decision.fills, *(decision.proposal or {}).get("orders", [])]
    named = [name for name in (about, *(each["symbol"] for each in orders)) if name in symbols]
    if not named and len(symbols) > 1:
        return None
    symbol: str = [*named, *symbols][0]
    own = bar_data.series(symbols.index(symbol)).own
    times, closes = bar_data.times[own], bar_data.bars[symbols.index(symbol), CLOSE, own]
    now = int(times.searchsorted(np.datetime64(decision.time), "right")) - 1
    start, stop = max(0, now - _BEFORE), min(len(times), now + _AFTER + 1)
    if now < 0 or stop - start < 2:
        return None
    fills = [
        (int(times.searchsorted(np.datetime64(each["time"]))), each["price"], each["side"])
        for each in decision.fills
        if each["symbol"] == symbol and np.datetime64(each["time"]) <= times[stop - 1]
    ]
    prices: list[float] = [*closes[start:stop].tolist(), *(price for _, price, _ in fills)]
    low, high = min(prices), max(prices)

    def place(bar: int, price: float) -> tuple[float, float]:
        x = _MARGIN + (bar - start) / (stop - 1 - start) * (WIDTH - 2 * _MARGIN)
        y = HEIGHT - _MARGIN - (price - low) / (high - low or 1) * (HEIGHT - 3 * _MARGIN)
        return round(x, 1), round(float(y), 1)

    def points(bars: range) -> str:
        return " ".join("{},{}".format(*place(bar, closes[bar])) for bar in bars)

    return Sparkline(
        symbol,
        float(closes[now]),
        points(range(start, now + 1)),
        points(range(now, stop)),
        place(now, low)[0],
        [(*place(bar, price), side) for bar, price, side in fills],
        *times[[start, stop - 1]].tolist(),
    )
