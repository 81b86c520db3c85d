"""The bars and feed rows that have come since a forward test last ran."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from ...sim.data import DataSource, load, yahoo
from ...sim.data.splice import splice
from ...sim.data.symbol_history import warn
from ...sim.errors import DataError
from ...sim.market import CLOSE, Market

_PATIENCE = 2
"""How many bars a symbol may lag the others before it is taken to be halted, and not late."""


def with_new_bars(
    old: Market, data: "DataSource | None", reading: Mapping[str, Any], now: datetime
) -> Market:
    """The stored market with the newer bars from `data`, or from where its own came from."""
    given = {key: each for key, each in reading.items() if each is not None}
    how, since = {**old.origin, **given}, pd.Timestamp(old.times[-1]) - pd.Timedelta(days=30)
    source = how.pop("source", None)
    if data is None and source is None and old.source != "Yahoo":
        raise DataError(
            f"The run's prices ({old.source}) cannot be fetched again. Name newer ones with --data."
        )
    if isinstance(data, Market):
        extras = "feeds", "benchmark", "risk_free"
        how = {key: how[key] for key in extras if key in how and not getattr(data, key)} | given
    feeds, benchmark = how.pop("feeds", None), how.pop("benchmark", None)
    rate = how.pop("risk_free", None)
    newer: Any = source if data is None else data
    new = load(
        yahoo(old.symbols, start=since, **how) if newer is None else newer, start=since, **how
    )
    if len(old.symbols) == len(new.symbols) == 1 and not new.feeds:
        # A file with no symbol column is named by its stem, which may carry the day of download.
        exchanges = dict(zip(old.symbols, new.exchanges.values(), strict=False))
        new = replace(new, symbols=old.symbols, exchanges=exchanges)
    new = load(new, feeds=feeds, benchmark=benchmark, risk_free=rate, start=since, **how)
    if old.benchmark and not new.benchmark:
        raise DataError(f"The run has a benchmark, {old.benchmark.symbols[0]}: pass --benchmark.")
    known = {
        "exchanges": {**new.exchanges, **old.exchanges},
        "origin": {**old.origin, **new.origin},
    }
    whole = splice(replace(old, **known), new)
    return whole.until(whole.times[_settled(whole, len(old.times), now) - 1])


def _settled(market: Market, kept: int, now: datetime) -> int:
    """How many bars are final. One that is taken in can never be corrected."""
    closed = max(kept, int(market.closing_times().searchsorted(np.datetime64(now), "right")))
    present = ~np.isnan(market.bars[:, CLOSE, :closed])
    behind = present[:, ::-1].argmax(axis=1)
    late = (behind > 0) & (behind <= _PATIENCE)
    # On another exchange, a missing bar is more likely a holiday.
    if not late.any() or len(set(market.exchanges.values())) > 1 or closed == kept:
        return closed
    warn(f"{market.symbols[late.argmax()]} lacks the newest bar, so that bar waits for it.")
    return max(kept, closed - int(behind[late].max()))
