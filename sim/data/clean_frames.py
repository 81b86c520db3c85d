"""The quick way in for DataFrames that need nothing done to them."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, cast

import numpy as np
import pandas as pd

from ..market import FIELDS, Floats, Market, has_time_of_day
from .assembly import refuse_size
from .checks import CHUNK, is_sound
from .exchanges import guess_exchange
from .timestamps import DAILY_STEP

_Part = tuple[Any, tuple[int, ...] | None]
"""A symbol's columns, and where each of `FIELDS` stands among them."""


def plain_market(frames: Mapping[Any, Any] | pd.DataFrame) -> Market | None:
    """The market of sound OHLCV frames on one rising index, or None if they need a closer look."""
    first = frames if isinstance(frames, pd.DataFrame) else next(iter(frames.values()), None)
    if not isinstance(first, pd.DataFrame) or not _is_plain(first.index):
        return None
    count = len(first)
    if isinstance(frames, pd.DataFrame):
        columns = _two_levels(frames)
        refuse_size(len(columns), count, len(FIELDS))
        values, symbols = frames.to_numpy().T, tuple(columns)
        bars = _gathered(((values, order) for order in columns.values()), len(symbols), count)
    else:
        refuse_size(len(frames), count, len(FIELDS))
        symbols = tuple(map(str, frames))
        parts = (_part(frame, first.index) for frame in frames.values())
        borrows = len(symbols) == 1 and count > CHUNK and _is_in_order(first)
        bars = _borrowed(first) if borrows else _gathered(parts, len(symbols), count)
    if bars is None or not symbols or len(set(symbols)) < len(symbols):
        return None
    exchanges = {symbol: exchange for symbol in symbols if (exchange := guess_exchange(symbol))}
    return Market(symbols, first.index.to_numpy("datetime64[us]", True), bars, exchanges=exchanges)


def _gathered(parts: Iterable[_Part], symbols: int, count: int) -> Floats | None:
    bars, batch = np.empty((symbols, len(FIELDS), count)), max(CHUNK // count, 1)
    for row, (values, order) in enumerate(parts):
        if order is None or values.dtype.kind not in "fi":
            return None
        for index, at in enumerate(order):
            bars[row, index] = values[at]
        last = row + 1 == symbols or (row + 1) % batch == 0
        if last and not is_sound(*bars[row - row % batch : row + 1].swapaxes(0, 1)):
            return None
    return bars


def _is_in_order(frame: pd.DataFrame) -> bool:
    in_order = _order(tuple(frame.columns)) == tuple(range(len(FIELDS)))
    return in_order and all(dtype == np.float64 for dtype in frame.dtypes)


def _borrowed(frame: pd.DataFrame) -> Floats | None:
    """A long frame's own memory, where pandas keeps it as one block. A copy would take longer
    than a backtest of it."""
    bars = np.asarray(_Loan(frame))
    return bars if is_sound(*bars[0]) else None


class _Loan:
    """The base of the bars. While it holds a shallow copy, pandas copies the frame before any
    edit, so the market cannot change under its user."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame.copy(deep=False)
        self._values = np.ascontiguousarray(self._frame.to_numpy().T)[None]
        # The kernel is compiled for bars that can be written to, though it never writes to them.
        interface: Any = self._values.__array_interface__
        self.__array_interface__ = interface | {"data": (interface["data"][0], False)}


def _is_plain(index: "pd.Index[Any]") -> bool:
    if not isinstance(index, pd.DatetimeIndex) or index.tz is not None or len(index) < 2:
        return False
    times = index.to_numpy("datetime64[us]")
    ticks = times.view(np.int64)
    if np.isnat(times[0]) or not (ticks[1:] > ticks[:-1]).all():
        return False
    # Daily bars that carry a time of day have to be turned into dates.
    return not has_time_of_day(times) or bool(np.median(np.diff(times[:50])) < DAILY_STEP)


def _part(frame: object, index: "pd.Index[Any]") -> _Part:
    if not isinstance(frame, pd.DataFrame) or frame.columns.nlevels > 1:
        return None, None
    order = _order(tuple(np.asarray(frame.columns.array).tolist()))
    own = frame.index
    same = own is index or (own.dtype == index.dtype and np.array_equal(own.values, index.values))
    if order is None or not same:
        return None, None
    if len(index) > CHUNK and all(dtype.kind in "fi" for dtype in frame.dtypes):
        # Whole, a long frame with whole-number volumes would be copied once more.
        return _Columns(
            values.to_numpy(np.float64, na_value=np.nan) for _, values in frame.items()
        ), order
    return frame.to_numpy().T, order


class _Columns(list[Floats]):
    dtype = np.dtype(np.float64)


@lru_cache(maxsize=64)
def _order(labels: tuple[object, ...]) -> tuple[int, ...] | None:
    names = [str(label).lower() for label in labels]
    return tuple(map(names.index, FIELDS)) if sorted(names) == sorted(FIELDS) else None


def _two_levels(frame: pd.DataFrame) -> dict[str, tuple[int, ...] | None]:
    labels = cast(list[tuple[object, object]], frame.columns.tolist())
    field_first = _order(tuple(dict.fromkeys(label[0] for label in labels))) is not None
    owned: dict[str, list[tuple[object, int]]] = {}
    for at, label in enumerate(labels):
        name, owner = label if field_first else label[::-1]
        owned.setdefault(str(owner), []).append((name, at))
    orders = {owner: _order(tuple(name for name, _ in own)) for owner, own in owned.items()}
    return {
        owner: order and tuple(owned[owner][index][1] for index in order)
        for owner, order in orders.items()
    }
