"""The same market with another future."""

from dataclasses import replace

import numpy as np

from ...sim.feeds import Feed
from ...sim.market import VOLUME, Floats, Market

_JUMP, _DRIFT, _DRIFT_BARS, _NOISE = 0.2, 0.01, 60, 0.02


def with_other_future(market: Market, time: np.datetime64, direction: int) -> Market:
    """The market with all that becomes known after the bar at `time` changed.

    `direction` is 1 for upwards and -1 for downwards.

    Prices jump and then drift, so that any comparison with a later price comes out one way for 1
    and the other for -1. One of the two must then disagree with the real future.
    """
    later = int(market.times.searchsorted(time, "right"))
    count = len(market.times) - later
    random = np.random.default_rng([later, direction + 1])
    noise = random.uniform(0, _NOISE, (len(market.symbols), count))
    drift = np.minimum(np.arange(count), _DRIFT_BARS) * _DRIFT
    # Each symbol moves by its own amount, or a ranking of them would stay as it was.
    reach = np.linspace(1, 2, len(market.symbols))[::direction, None]
    factors = np.exp(direction * (reach * _JUMP + drift + noise))
    bars = market.bars.copy()
    bars[:, :VOLUME, later:] *= factors[:, None]
    bars[:, VOLUME, later:] = np.ceil(bars[:, VOLUME, later:] * factors**4)

    def scaled(values: Floats | None) -> Floats | None:
        if values is None:
            return None
        return np.concatenate([values[:, :later], values[:, later:] * factors], axis=1)

    features = {
        name: np.concatenate(
            [values[:, :later], shifted_values(values, direction)[:, later:]], axis=1
        )
        for name, values in market.features.items()
    }
    feeds = dict(market.feeds)
    for kind, feed in market.feeds.items():
        known = len(feed.cut(market.closing_times()[later - 1]).rows) if later else 0
        feeds[kind] = rewritten_feed(feed, known, direction)
    benchmark = market.benchmark and with_other_future(market.benchmark, time, direction)
    return replace(
        market,
        bars=bars,
        features=features,
        feeds=feeds,
        benchmark=benchmark,
        dividends=scaled(market.dividends),
        adjustments=scaled(market.adjustments),
    )


def shifted_values(values: Floats, direction: int) -> Floats:
    """The values, moved up or down by their whole range."""
    known = values[np.isfinite(values)]
    return values + direction * ((float(np.ptp(known)) if len(known) else 0.0) or 1.0)


def rewritten_feed(feed: Feed, kept: int, direction: int) -> Feed:
    """A feed with other words and figures in all but its first `kept` rows."""
    rows = feed.rows.copy()
    later = np.arange(len(rows)) >= kept
    words = (
        "Superb results, profits soar" if direction > 0 else "Terrible losses, the outlook is dire"
    )
    for name in rows.columns:
        column = rows[name]
        if name == "sentiment":
            rows[name] = column.mask(later, float(direction))
        elif column.dtype.kind == "f":
            rows[name] = column.mask(later, shifted_values(column.to_numpy(), direction))
        elif name in ("headline", "summary", "text"):
            rows[name] = column.mask(later, [f"{words} ({at})" for at in range(len(rows))])
    return replace(feed, rows=rows)
