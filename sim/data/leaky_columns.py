"""Finds extra columns that were computed from later prices, and drops them."""

import re

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..market import Floats
from .column_names import key
from .symbol_history import SymbolHistory

ADJUSTED = re.compile(r"^adj|adj$|adjust|^cfac|cumfac|^ajex|复权|수정")
"""Adjusted prices, and CRSP's and Compustat's factors, hold later dividends and splits."""

_LATER = re.compile(r"^(next|tomorrow|future(?!s)|(fwd|forward)ret)|^(y|target|label)$|zigzag")
_HORIZON, _ROWS = 30, 200


def drop_leaky_columns(history: SymbolHistory) -> None:
    """Drop features that are named as labels, or that repeat a later close, return or direction."""
    close = history.values["close"][: _ROWS + _HORIZON]
    for name, values in list(history.features.items()):
        if _LATER.search(key(name)) or _repeats_later_prices(values, close):
            del history.features[name]
            history.warn(f"{history.origin.name}: {name!r} looks ahead, so it is not a feature.")


def _repeats_later_prices(values: Floats, close: Floats) -> bool:
    if len(close) < 2 * _HORIZON:
        return False
    windows = sliding_window_view(close, _HORIZON + 1)
    given = np.flatnonzero(~np.isnan(values[: len(windows)]))
    own, now, later = values[given], windows[given, :1], windows[given, 1:]
    if len(own) < _HORIZON or own.min() == own.max():
        return False
    moves = np.hstack([later / now, later - now, later > now])
    moves, own = moves - moves.mean(axis=0), own - own.mean()
    with np.errstate(all="ignore"):
        correlations = own @ moves / np.sqrt((own @ own) * (moves * moves).sum(axis=0))
        # Prices on a straight line or a sine make any column look like a forecast of them.
        changes = np.diff(close) - np.diff(close).mean()
        erratic = abs(changes[1:] @ changes[:-1]) < 0.5 * (changes @ changes) - 1e-9
    repeated = (later == values[given, None]).all(axis=0).any()
    return bool(erratic and (repeated or (correlations > 0.995).any()))
