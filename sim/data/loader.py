"""`load`: any source of prices to a checked market."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any, TypeAlias, cast

import pandas as pd

from ..errors import DataError, SettingError
from ..market import Market
from .assembly import assemble, take_apart
from .checks import checked, in_order, without
from .clean_frames import clean_market
from .column_names import PRICES
from .corporate_actions import settle_actions
from .derived import Formula, derive
from .exchanges import known_exchange
from .feeds import FeedSources, attach, by_kind
from .files import SUFFIXES, files_in, read_tables
from .layouts import histories
from .leaky_columns import drop_foresight
from .options import ReadOptions
from .raw_table import Table, from_frame
from .symbol_history import BadRow, SymbolHistory

_One: TypeAlias = "Market | str | os.PathLike[str] | pd.DataFrame | pd.Series[Any]"
DataSource: TypeAlias = "_One | Mapping[str, _One] | Sequence[_One | Mapping[str, _One]]"
Day: TypeAlias = str | date | None

UNNAMED = "ASSET"
"""The symbol of a DataFrame that names none."""


def load(
    source: DataSource,
    *,
    feeds: "FeedSources | None" = None,
    features: Mapping[str, Formula] | None = None,
    benchmark: "DataSource | None" = None,
    start: Day = None,
    end: Day = None,
    **options: Any,
) -> Market:
    """A checked market from Yahoo, files, folders, DataFrames, or a list or mapping of them.

    Text is a path if it has a file's suffix or a path separator, or names a folder. Any other text
    is a Yahoo symbol, and `start` and `end` narrow what is taken from Yahoo. `options` are the
    fields of `ReadOptions`. Each of `features`, and any of `feeds`, is a function of a symbol's
    bars and of the feeds that its other parameters name, which lets `audit` compute it anew.
    """
    how = ReadOptions.of(**options)
    market = _prices(source, how, start, end)
    if how.exchange:
        exchanges = dict.fromkeys(market.symbols, known_exchange(how.exchange))
        market = replace(market, exchanges=exchanges)
    if benchmark is not None:
        market = replace(market, benchmark=_benchmark(benchmark, market, how, start, end))
    formulas: dict[str, Any] = {}
    if isinstance(feeds, Mapping):
        formulas = {kind: each for kind, each in feeds.items() if callable(each)}
        feeds = {kind: each for kind, each in feeds.items() if kind not in formulas}
    market = attach(market, feeds, how) if feeds else market
    if origin := _origin(source, feeds, benchmark, market, options):
        market = replace(market, origin=origin)
    return derive(market, features or {}, formulas, how) if features or formulas else market


def _origin(
    source: Any, feeds: Any, benchmark: Any, market: Market, options: dict[str, Any]
) -> dict[str, Any]:
    def named(given: Any, is_file: bool = False) -> list[str] | None:
        parts = cast("list[Any]", given if isinstance(given, list | tuple) else [given])
        if not all(isinstance(each, str | os.PathLike) for each in parts):
            return None
        files = (is_file or not isinstance(each, str) or _is_path(each) for each in parts)
        pairs = zip(parts, files, strict=True)
        return [str(Path(each).expanduser().absolute()) if file else each for each, file in pairs]

    kinds = {kind: named(each, True) for kind, each in by_kind(feeds or {}).items()}
    own = isinstance(benchmark, str) and benchmark in market.symbols
    found: dict[str, Any] = {
        "source": named(source),
        "feeds": market.origin.get("feeds", {}) | {k: each for k, each in kinds.items() if each},
        "benchmark": benchmark if own else named(benchmark),
    }
    found |= {
        key: each for key, each in options.items() if isinstance(each, str | int | dict | list)
    }
    found = {key: each for key, each in found.items() if each}
    return found and {**market.origin, **found}


def yahoo(
    symbols: str | Sequence[str], *, start: Day = None, end: Day = None, **options: Any
) -> Market:
    """Daily bars from Yahoo Finance as they traded, with their dividends and splits."""
    how = ReadOptions.of(**options)
    fetched = _from_yahoo(symbols if isinstance(symbols, str) else ",".join(symbols), start, end)
    return load(assemble([settle(history, how) for history in fetched], "Yahoo"), **options)


def _from_yahoo(symbols: str, start: Day, end: Day) -> list[SymbolHistory]:
    from .yahoo_finance import yahoo_history

    names = dict.fromkeys(name.strip().upper() for name in symbols.split(","))
    return [in_order(yahoo_history(name, start, end)) for name in names]


def settle(history: SymbolHistory, options: ReadOptions, spare: int = 10) -> SymbolHistory:
    """Checked bars and their actions. Up to `spare` bad bars from a service are left out."""
    drop_foresight(history)
    try:
        settled = checked(replace(history, values=dict(history.values)))
        settle_actions(settled, options)
    except BadRow as fault:
        if not history.fetched or not spare or len(history.times) == 1:
            raise
        history.warn(f"{str(fault).partition('. ')[0]}. The bar is left out.")
        return settle(without(history, history.origin.numbers != fault.number), options, spare - 1)
    return settled


def read(
    source: object, options: ReadOptions, start: Day = None, end: Day = None
) -> Iterator[tuple[str, list[SymbolHistory] | Market]]:
    """Each part of a source with a word for it: its symbols' rows in order, or a ready market."""
    if isinstance(source, Market):
        yield source.source, source
    elif isinstance(source, pd.DataFrame | pd.Series):
        yield "DataFrame", _ordered([_frame_table(cast(Any, source), UNNAMED)], options)
    elif isinstance(source, Mapping):
        for symbol, part in cast(Mapping[object, Any], source).items():
            yield from _named(str(symbol), part, options, start, end)
    elif isinstance(source, list | tuple):
        for part in cast(Sequence[object], source):
            yield from read(part, options, start, end)
    elif isinstance(source, str) and not _is_path(source):
        yield "Yahoo", _from_yahoo(source, start, end)
    elif isinstance(source, str | os.PathLike):
        path = Path(cast(str, source)).expanduser()
        for file in files_in(path):
            yield path.resolve().name, _ordered(read_tables(file, PRICES, options), options)
    else:
        raise SettingError(
            f"Prices cannot be loaded from a {type(source).__name__}. Give a symbol, a path,"
            " a DataFrame, or a list or mapping of them."
        )


def _prices(source: object, options: ReadOptions, start: Day, end: Day) -> Market:
    if isinstance(source, list | tuple) and len(parts := cast(Sequence[object], source)) == 1:
        return _prices(parts[0], options, start, end)
    if isinstance(source, Market):
        return source
    frames = cast(Any, source)
    if isinstance(source, pd.DataFrame) and source.columns.nlevels != 2:
        frames = {UNNAMED: source}
    plain = isinstance(frames, Mapping | pd.DataFrame) and not (options.columns or options.timezone)
    if plain and (market := clean_market(cast(Any, frames))):
        return market
    labels: dict[str, None] = {}
    settled: list[SymbolHistory] = []
    for label, part in read(cast(Any, source), options, start, end):
        labels[label] = None
        if isinstance(part, Market):
            if part.feeds:
                raise SettingError("Join markets first, and then attach feeds to the whole.")
            settled += take_apart(part)
        else:
            settled += [settle(history, options) for history in part]
    described = ", ".join([*labels][:3]) + (f" and {len(labels) - 3} more" * (len(labels) > 3))
    return assemble(settled, described)


def _is_path(text: str) -> bool:
    return text.lower().endswith(SUFFIXES) or "/" in text or "\\" in text or os.path.isdir(text)  # noqa: PTH112


def _frame_table(frame: "pd.DataFrame | pd.Series[Any]", symbol: str) -> Table:
    if isinstance(frame, pd.Series):
        own = symbol == UNNAMED and frame.name is not None
        frame = frame.to_frame(frame.name if own else "close")
    return from_frame(frame, symbol)


def _named(
    symbol: str, source: Any, options: ReadOptions, start: Day, end: Day
) -> Iterator[tuple[str, list[SymbolHistory]]]:
    if isinstance(source, pd.DataFrame | pd.Series):
        parts = [("DataFrame", _ordered([_frame_table(cast(Any, source), symbol)], options))]
    else:
        parts = list(read(source, options, start, end))
    label = parts[0][0] if parts else ""
    held = [
        history
        for _, part in parts
        for history in (take_apart(part) if isinstance(part, Market) else part)
    ]
    chosen = held if len(held) == 1 else [own for own in held if own.symbol == symbol]
    if not chosen:
        raise DataError(f"The prices given for {symbol} hold {len(held)} other symbols, not one.")
    yield label, [replace(history, symbol=symbol) for history in chosen]


def _ordered(tables: list[Table], options: ReadOptions) -> list[SymbolHistory]:
    given = [in_order(own) for table in tables for own in histories(table, options)]
    priced = [history for history in given if len(history.times)]
    if not priced:
        raise DataError(f"{tables[0].origin.name} has no row with both a date and a price.")
    if empty := [history.symbol for history in given if not len(history.times)]:
        priced[0].warn(f"{tables[0].origin.name} has no prices for {', '.join(empty[:20])}.")
    return priced


def _benchmark(
    source: DataSource, market: Market, how: ReadOptions, start: Day, end: Day
) -> Market:
    if isinstance(source, str) and source in market.symbols:
        benchmark = replace(market, feeds={}).select(source)
    else:
        benchmark = _prices(source, how, start, end)
    if len(benchmark.symbols) != 1:
        raise DataError(f"A benchmark is one symbol, but this has {len(benchmark.symbols)}.")
    return replace(benchmark, feeds={}, benchmark=None)
