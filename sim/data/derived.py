"""Features and feeds that are functions of the raw data, so that an audit can compute them anew."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from ..errors import DataError, SettingError, unknown
from ..market import CLOSE, Derivation, Floats, Market
from .feeds import attach
from .options import ReadOptions

Formula = Callable[..., object]
"""Called for each symbol with its bars, and with the rows of each feed that a parameter names."""


def derive(
    raw: Market,
    features: Mapping[str, Formula],
    feeds: Mapping[str, Formula],
    options: ReadOptions,
) -> Market:
    """`raw` with the features and feeds that these functions give, and a record of how."""
    columns = {name: _feature(raw, name, make) for name, make in features.items()}
    rows = {kind: _feed(raw, kind, make) for kind, make in feeds.items()}
    again = partial(derive, features=features, feeds=feeds, options=options)
    derivation = Derivation(raw, tuple(features), tuple(feeds), again)
    market = replace(raw, features={**raw.features, **columns}, derivation=derivation)
    return attach(market, rows, options) if rows else market


def rederive(market: Market, change: Callable[[Market], Market]) -> Market:
    """The market after `change`, with its derived features and feeds computed again."""
    if (derivation := market.derivation) is None:
        return change(market)
    again = derivation.apply(rederive(derivation.raw, change))
    # What was attached or cut after the functions ran is the market's own.
    own = change(replace(market, derivation=None))
    if again.symbols != market.symbols:
        again = again.select(market.symbols)
    at = again.times.searchsorted(market.times)
    features, feeds = derived_names(market)
    return replace(
        own,
        features={**own.features, **{name: again.features[name][:, at] for name in features}},
        feeds={**own.feeds, **{kind: again.feeds[kind] for kind in feeds}},
    )


def derived_names(market: Market) -> tuple[set[str], set[str]]:
    """The names of the features and the feeds that functions make."""
    if (derivation := market.derivation) is None:
        return set(), set()
    features, feeds = derived_names(derivation.raw)
    features, feeds = features | set(derivation.features), feeds | set(derivation.feeds)
    return features & set(market.features), feeds & set(market.feeds)


def _call(make: Formula, what: str, market: Market, symbol: str) -> object:
    if not callable(make):
        raise SettingError(f"The {what} must be a function of the bars, as in lambda bars: ...")
    row = market.symbols.index(symbol)
    traded = ~np.isnan(market.bars[row, CLOSE])
    extra = {name: values[row, traded] for name, values in market.features.items()}
    wanted: dict[str, pd.DataFrame] = {}
    for each in list(inspect.signature(make).parameters.values())[1:]:
        if each.name in market.feeds:
            wanted[each.name] = market.feeds[each.name].select([symbol]).rows.copy()
        elif each.default is each.empty and each.kind is each.POSITIONAL_OR_KEYWORD:
            raise SettingError(f"For the {what}: {unknown('feed', each.name, market.feeds)}")
    return make(market.frame(symbol).assign(**extra).copy(), **wanted)


def _feature(market: Market, name: str, make: Formula) -> Floats:
    grid = np.full((len(market.symbols), len(market.times)), np.nan)
    for row, symbol in enumerate(market.symbols):
        traded = ~np.isnan(market.bars[row, CLOSE])
        values = _call(make, f"feature {name}", market, symbol)
        try:
            if isinstance(values, pd.Series) and isinstance(values.index, pd.DatetimeIndex):
                values = values.reindex(market.times[traded])  # pyright: ignore[reportUnknownVariableType]
            grid[row, traded] = np.asarray(values, float).reshape(traded.sum())  # pyright: ignore[reportUnknownArgumentType]
        except (ValueError, TypeError):
            raise DataError(
                f"The feature {name} must give one number for each of the {traded.sum():,} bars "
                f"of {symbol}, or a Series by time."
            ) from None
    return grid


def _feed(market: Market, kind: str, make: Formula) -> pd.DataFrame:
    parts: list[pd.DataFrame] = []
    for symbol in market.symbols:
        rows = _call(make, f"{kind} feed", market, symbol)
        if not isinstance(rows, pd.DataFrame):
            raise DataError(f"The function of the {kind} feed must give a DataFrame.")
        if "known_at" in rows and rows["known_at"].dtype.kind == "M":
            # Raw rows are in UTC, and a reader takes a midnight for a date with no time.
            known = pd.to_datetime(rows["known_at"], utc=True)
            at_midnight = known == known.dt.normalize()
            rows = rows.assign(known_at=known.mask(at_midnight, known + pd.Timedelta(seconds=1)))
        parts.append(rows if "symbol" in rows else rows.assign(symbol=symbol))
    return pd.concat(parts, ignore_index=True)
