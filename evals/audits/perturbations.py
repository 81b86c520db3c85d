"""The same market with another future."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...sim.feeds import Feed
from ...sim.market import VOLUME, Floats, Market

_JUMP, _DRIFT, _DRIFT_BARS, _NOISE = 0.2, 0.01, 60, 0.02


def other_future(market: Market, time: np.datetime64, way: int) -> Market:
    """All that becomes known after the bar at `time` is changed, upwards if `way` is 1.

    Prices jump and then drift, so that any comparison with a later price comes out one way for 1
    and the other for -1. One of the two must then disagree with the real future.
    """
    later = int(market.times.searchsorted(time, "right"))
    count = len(market.times) - later
    random = np.random.default_rng([later, way + 1])
    noise = random.uniform(0, _NOISE, (len(market.symbols), count))
    drift = np.minimum(np.arange(count), _DRIFT_BARS) * _DRIFT
    # Each symbol moves by its own amount, or a ranking of them would stay as it was.
    reach = np.linspace(1, 2, len(market.symbols))[::way, None]
    factors = np.exp(way * (reach * _JUMP + drift + noise))
    bars = market.bars.copy()
    bars[:, :VOLUME, later:] *= factors[:, None]
    bars[:, VOLUME, later:] = np.ceil(bars[:, VOLUME, later:] * factors**4)
    changes: dict[str, Any] = {}
    for name in ("dividends", "adjustments"):
        if (values := getattr(market, name)) is not None:
            changes[name] = np.concatenate([values[:, :later], values[:, later:] * factors], axis=1)
    features = {
        name: np.concatenate([values[:, :later], moved(values, way)[:, later:]], axis=1)
        for name, values in market.features.items()
    }
    feeds = dict(market.feeds)
    for kind, feed in market.feeds.items():
        known = len(feed.cut(market.closing_times()[later - 1]).rows) if later else 0
        feeds[kind] = rewritten(feed, known, way)
    benchmark = market.benchmark and other_future(market.benchmark, time, way)
    return replace(
        market, bars=bars, features=features, feeds=feeds, benchmark=benchmark, **changes
    )


def moved(values: Floats, way: int) -> Floats:
    """Each value pushed past nearly all the others."""
    known = values[np.isfinite(values)]
    return values + way * ((float(np.ptp(known)) if len(known) else 0.0) or 1.0)


def rewritten(feed: Feed, kept: int, way: int) -> Feed:
    """A feed with other words and figures in all but its first `kept` rows."""
    rows = feed.rows.copy()
    later = np.arange(len(rows)) >= kept
    words = "Superb results, profits soar" if way > 0 else "Terrible losses, the outlook is dire"
    for name in rows.columns:
        column: pd.Series[Any] = rows[name]
        if name == "sentiment":
            rows[name] = column.mask(later, float(way))
        elif column.dtype.kind == "f":
            rows[name] = column.mask(later, moved(column.to_numpy(), way))
        elif name in ("headline", "summary", "text"):
            rows[name] = column.mask(later, [f"{words} ({at})" for at in range(len(rows))])
    return replace(feed, rows=rows)
