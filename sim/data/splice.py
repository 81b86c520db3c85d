"""Joining newer bars to a market whose past must stay as it is, whatever the vendor now says."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import DataError
from ..feeds import Feed
from ..market import ACTIONS, CLOSE, Floats, Market
from .rates import later_rates
from .symbol_history import warn

_COMPARED = 3
"""How many of the last shared bars are compared. Their median outvotes one corrected bar."""
_AGREEMENT = 0.005
_LEAST_SPLIT = 1.15
_LEAST_DIVIDEND = 0.006
"""Below this, a restated price has only been rounded to the cent."""


def splice(old: Market, new: Market) -> Market:
    """`old`, followed by the bars and feed rows that `new` has after it.

    If `new` has rescaled the past, the scale becomes a split or a dividend on the first new bar,
    so that the account is carried over to the prices at which orders now trade.
    """
    for kind, have, given in (
        ("prices for", old.symbols, new.symbols),
        ("feature", old.features, new.features),
        ("feed", old.feeds, new.feeds),
    ):
        for name in (each for each in have if each not in given):
            raise DataError(f"The new data has no {kind} {name}, which the run has.")
    new = new.select(old.symbols)
    if new.intraday != old.intraday or new.in_utc != old.in_utc:
        raise DataError("The new bars are not of the run's kind: daily, or intraday in one zone.")
    start = int(np.count_nonzero(new.times <= old.times[-1]))
    if start == len(new.times):
        return old

    def joined(before: Floats, after: Floats) -> Floats:
        return np.concatenate([before, after[..., start:]], axis=-1)

    actions = {n: joined(_action(old, n), _action(new, n)) for n in ACTIONS}
    for row in range(len(old.symbols)):
        if len(traded := np.flatnonzero(~np.isnan(new.bars[row, CLOSE, start:]))):
            _carry_over(old, new, row, len(old.times) + int(traded[0]), actions)
        else:
            actions["adjustments"][row, len(old.times) :] = _action(old, "adjustments")[row, -1]
    for name, nothing in ACTIONS.items():
        if getattr(old, name) is None and (actions[name] == nothing).all():
            del actions[name]
    return replace(
        old,
        times=np.concatenate([old.times, new.times[start:]]),
        bars=joined(old.bars, new.bars),
        features={name: joined(own, new.features[name]) for name, own in old.features.items()},
        feeds={kind: _later_rows(old, feed, new.feeds[kind]) for kind, feed in old.feeds.items()},
        benchmark=old.benchmark and splice(old.benchmark, new.benchmark or old.benchmark),
        risk_free=later_rates(old, new),
        derivation=None,
        **actions,
    )


def _action(market: Market, name: str) -> Floats:
    values: Floats | None = getattr(market, name)
    return np.full(market.bars[:, CLOSE].shape, ACTIONS[name]) if values is None else values


def _carry_over(old: Market, new: Market, row: int, first: int, actions: dict[str, Floats]) -> None:
    """Put a symbol's new bars, which begin at `first`, in the units of the position held in it."""
    symbol = old.symbols[row]
    own = [np.flatnonzero(~np.isnan(each.bars[row, CLOSE])) for each in (old, new)]
    if not len(own[0]):
        return
    shared, in_old, in_new = np.intersect1d(old.times[own[0]], new.times[own[1]], True, True)
    if not len(shared):
        last = old.times[int(own[0][-1])].astype("datetime64[D]")
        raise DataError(
            f"The new prices of {symbol} must overlap the run's, which end on {last}, to show "
            "whether a split or a dividend has rescaled them."
        )
    at_old, at_new = own[0][in_old[-_COMPARED:]], own[1][in_new[-_COMPARED:]]
    scales = _worth(old, row, at_old) / _worth(new, row, at_new)
    scale = float(np.sort(scales)[(len(scales) - 1) // 2])
    if len(scales) > 1 and (abs(scales / scale - 1) < _AGREEMENT).sum() < 2:
        raise DataError(
            f"The new prices of {symbol} do not match the run's up to "
            f"{pd.Timestamp(shared[-1]).date()}, even rescaled. Are they the same symbol's?"
        )
    level = (
        _action(old, "adjustments")[row, at_old[-1]] / _action(new, "adjustments")[row, at_new[-1]]
    )
    actions["adjustments"][row, len(old.times) :] *= level
    if abs(scales[-1] - 1) < 1e-6:
        return
    split = _round_ratio(scale)
    dividend = old.bars[row, CLOSE, at_old[-1]] * (1 / split - 1 / scale)
    when = f"{symbol}'s past prices were restated, which is taken as a"
    if split != 1:
        actions["splits"][row, first] *= split
        warn(f"{when} {split:g}-for-1 split.")
    if dividend > _LEAST_DIVIDEND and scale / split > 1 + 1e-5:
        actions["dividends"][row, first] += dividend
        warn(f"{when} dividend of {dividend:.4g} a share.")


def _worth(market: Market, row: int, at: NDArray[np.intp]) -> Floats:
    """Closes in the units of the last of them, so that recorded actions leave no step."""
    span = slice(at[0], at[-1] + 1)
    close = market.bars[row, CLOSE, span]
    dividends, splits, adjustments = (_action(market, name)[row, span] for name in ACTIONS)
    # As vendors restate for a dividend: by its share of the close before it.
    paid = np.nan_to_num(dividends * splits / np.append(np.nan, close[:-1]))
    units = np.cumprod(splits / (1 - paid)) * adjustments
    return (close * units / units[-1])[at - at[0]]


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


def _later_rows(old: Market, feed: Feed, fresh: Feed) -> Feed:
    """A row that came too late for the last decision counts as known just after it."""
    held = fresh.rows["known_at"].le(feed.rows["known_at"].max()).to_numpy(bool)
    rows = fresh.rows.iloc[int(held.sum()) :]
    rows = rows.reindex(columns=feed.rows.columns).astype(feed.rows.dtypes)
    earliest = pd.Timestamp(old.closing_times()[-1]) + pd.Timedelta(microseconds=1)
    rows = rows.assign(known_at=rows["known_at"].mask(rows["known_at"] < earliest, earliest))
    return replace(feed, rows=pd.concat([feed.rows, rows], ignore_index=True))
