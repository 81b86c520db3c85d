"""Telling a vendor's adjustment for a split or a dividend from its correction of a bar.

An adjustment rescales every earlier bar alike. A correction leaves the other bars as they were.
"""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import DataError
from ..market import ACTIONS, CLOSE, VOLUME, Floats, Market

_COMPARED, _RECENT = 20, 5
"""How many of the last shared bars vote on the scale, and among how many it must show."""
_SAME, _AGREEMENT = 1e-6, 0.005
_LEAST_SPLIT = 1.15
_LEAST_DIVIDEND = 0.006
"""Below this, a restated price has only been rounded to the cent."""

_Bars = NDArray[np.intp]


@dataclass(frozen=True)
class Restatement:
    """How one symbol's past in new data differs from the stored one."""

    split: float = 1.0
    dividend: float = 0.0
    """Cash a share, after the split."""
    level: float = 1.0
    """What puts the new `adjustments` on the level of the stored ones."""
    correction: str | None = None
    """A sentence, if the last shared bar has changed by more than the split and the dividend."""


def action(market: Market, name: str, row: int) -> Floats:
    """One symbol's dividends, splits or adjustments, even where the market has none."""
    values: Floats | None = getattr(market, name)
    return np.full(len(market.times), ACTIONS[name]) if values is None else values[row]


def own_bars(market: Market, row: int) -> _Bars:
    """The indices of the bars that a symbol has."""
    return np.flatnonzero(~np.isnan(market.bars[row, CLOSE]))


def restatement(old: Market, new: Market, row: int) -> Restatement | None:
    """Compare a symbol that has the same `row` in both. None if they share no bar of it.

    `new` must have a bar of it after the shared ones.
    """
    own = own_bars(old, row), own_bars(new, row)
    shared, in_old, in_new = np.intersect1d(old.times[own[0]], new.times[own[1]], True, True)
    if not len(shared):
        return None
    symbol, day = old.symbols[row], pd.Timestamp(shared[-1]).date()
    at_old, at_new = own[0][in_old[-_COMPARED:]], own[1][in_new[-_COMPARED:]]
    scales = _worth(old, row, at_old) / _worth(new, row, at_new)
    was, now = old.bars[row, :VOLUME, at_old[-1]], new.bars[row, :VOLUME, at_new[-1]]
    if len(scales) > 1:
        agreed = _agreed(scales)
    else:
        before = old.bars[row, CLOSE, own[0][max(in_old[-1] - 1, 0)]]
        later = own[1][in_new[-1] + 1]
        after = new.bars[row, CLOSE, later] * action(new, "splits", row)[later]
        agreed = np.array([_lone_split(was / now, before / after)])
    if not len(agreed):
        raise DataError(
            f"The new prices of {symbol} do not match the run's up to {day}, even rescaled. If "
            "they are the same symbol's, let them start a few bars earlier."
        )
    scale = _median(agreed)
    split = _round_ratio(scale)
    # From the new close, since the stored one may be the bar that was corrected.
    dividend = float(now[CLOSE]) * (scale / split - 1)
    # A dividend that is stored already leaves a trace, if the close before it was corrected.
    trace = 0.1 * action(old, "dividends", row)[at_old[0] :].sum()
    if dividend <= _LEAST_DIVIDEND + trace or agreed.min() / split <= 1 + 1e-5:
        dividend = 0.0
    levels = action(old, "adjustments", row)[at_old] / action(new, "adjustments", row)[at_new]
    correction = None
    if abs(scales[-1] / scale - 1) > 1e-4 and abs(was[CLOSE] / scale - now[CLOSE]) > 0.011:
        correction = (
            f"{symbol}'s close of {day} was {was[CLOSE]:g} and is now {now[CLOSE]:g}. That is taken"
            " as a correction, so the stored bar stays."
        ) + " One shared bar cannot show a dividend: give more of the past." * (len(scales) == 1)
    level = _median(levels[-3:]) if len(levels) > 2 else float(levels[0])
    return Restatement(split, dividend, level, correction)


def _worth(market: Market, row: int, at: _Bars) -> Floats:
    """Closes in the units of the last of them, so that recorded actions leave no step."""
    own = own_bars(market, row)
    own = own[(own >= at[0]) & (own <= at[-1])]
    close = market.bars[row, CLOSE, own]
    dividends, splits = (action(market, name, row)[own] for name in ("dividends", "splits"))
    # As vendors restate for a dividend: by its share of the close before it.
    paid = np.nan_to_num(dividends * splits / np.append(np.nan, close[:-1]))
    units = np.cumprod(splits / (1 - paid))
    return (close * units / units[-1])[own.searchsorted(at)]


def _agreed(scales: Floats) -> Floats:
    """The scales of the bars that agree on how the past was rescaled. Empty if no two do."""
    same = abs(scales - 1) < _SAME
    # One bar in the middle may be an old bad price that the adjustment happens to land on.
    if same[0] or same[-3:].any() or same.sum() > 1:
        return np.ones(1)
    groups = [scales[abs(scales / each - 1) < _AGREEMENT] for each in scales[-_RECENT:]]
    best = max(groups, key=lambda group: (len(group), -abs(np.log(_median(group)))))
    return best if len(best) > 1 else np.empty(0)


def _lone_split(scales: Floats, step: float) -> float:
    """The split that a single shared bar shows, or 1.

    Its four prices must have the same round scale, and the `step` from the bar before it to the
    bar after it must be nearer to that scale than to none.
    """
    split = _round_ratio(float(scales[CLOSE]))
    is_round = round(2 * max(split, 1 / split), 6) % 1 == 0
    alike = (abs(scales / split - 1) < _AGREEMENT).all()
    return split if is_round and alike and abs(np.log(step / split)) < abs(np.log(step)) else 1.0


def _median(values: Floats) -> float:
    """The lower of the middle two, so that it is a value that some bar has."""
    return float(np.sort(values)[(len(values) - 1) // 2])


def _round_ratio(scale: float) -> float:
    """The split in a scale, which may also hold a dividend. A spin-off's has no round ratio."""
    size = max(scale, 1 / scale)
    if size < _LEAST_SPLIT:
        return 1.0
    for most in (1, 2, 4):
        ratio = float(Fraction(size).limit_denominator(most))
        ratio = ratio if scale > 1 else 1 / ratio
        if -_AGREEMENT < scale / ratio - 1 < 0.03:
            return ratio
    return scale
