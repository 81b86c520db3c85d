"""A suite's markets and periods, loaded and crossed."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from ...sim import Market, Settings
from ...sim.data import load, sample, yahoo
from ...sim.data.files import SUFFIXES
from ...sim.errors import DataError, SettingError
from . import values
from .entries import Cell, market_name, unique
from .keys import MARKET, READING, SOURCES, picked, read_keys

MOST_RUNS = 20_000

Span = tuple[str | None, str | None]


def too_many(size: str) -> SettingError:
    return SettingError(f"The suite has {size}, and takes at most {MOST_RUNS:,} runs. Split it.")


def read_cells(keys: Mapping[str, Any]) -> tuple[list[Cell], list[str]]:
    """Each market over each period in which it has prices, and notes on the data."""
    spans = read_periods(keys)
    shared = picked(keys, MARKET)
    given = [_market_keys(each, shared) for each in values.listed(keys.get("markets"))] or [shared]
    if len(spans) * len(given) > MOST_RUNS:
        raise too_many(f"{len(given):,} markets in {len(spans):,} periods")
    cells: dict[object, Cell] = {}
    notes: dict[str, None] = {}
    empty: list[str] = []
    names: dict[object, str] = {}
    taken: set[str] = set()
    loader = _Loader(keys.get("each_symbol", False))
    for number, own in enumerate(given):
        for span in spans:
            for market, digest in loader.markets(own, span):
                notes |= dict.fromkeys(market.notes)
                if (key := (number, market.symbols)) not in names:
                    name = "name" in own and not keys.get("each_symbol") and own["name"]
                    names[key] = unique(name or market_name(market), taken)
                if cell := make_cell(market, span, names[key]):
                    cells.setdefault((digest, cell.first, cell.last), cell)
                else:
                    have = " to ".join(np.datetime_as_string(market.times[[0, -1]], "D"))
                    asked = f"{span[0] or 'the start'} to {span[1] or 'the end'}"
                    empty.append(f"{names[key]} has no bars from {asked}: it runs from {have}.")
            if len(cells) > MOST_RUNS:
                raise too_many(f"over {MOST_RUNS:,} markets and periods")
    if not cells:
        raise DataError(empty[0])
    left_out = [f"Left out: {each}" for each in empty]
    return [*cells.values()], _few(left_out) + _few([f"In the data: {each}" for each in notes])


def _few(notes: list[str]) -> list[str]:
    return notes if len(notes) <= 3 else [*notes[:2], f"And {len(notes) - 2:,} more like these."]


def make_cell(market: Market, span: Span, name: str) -> Cell | None:
    """None if the span has no return in it."""
    first, last = Settings.of(start=span[0], end=span[1]).span()
    times = pd.DatetimeIndex(market.times)
    times = times[times.slice_indexer(first, last)]
    return Cell(market, *span, name, times[0], times[-1]) if len(times) > 1 else None


def read_periods(keys: Mapping[str, Any]) -> list[Span]:
    spans: list[Span] = []
    for each in values.listed(keys.get("periods")) or [{}]:
        if isinstance(each, Mapping):
            known = ("start", "end", "length", "step", "name")
            own = picked(keys, ("start", "end")) | read_keys(cast(Any, each), known, "period")
        elif len(ends := values.listed(each)) in (1, 2):
            own = {"start": ends[0], "end": ends[-1]}
        else:
            raise SettingError("Write a period as a year, a month or {start: DATE, end: DATE}.")
        span = Settings.of(**picked(own, ("start", "end")))
        rolling = own.keys() & {"length", "step"}
        spans += _rolling(span, own) if rolling else [(span.start, span.end)]
        if len(spans) > MOST_RUNS:
            raise too_many(f"over {MOST_RUNS:,} periods")
    return list(dict.fromkeys(spans))


def _rolling(span: Settings, keys: Mapping[str, Any]) -> list[Span]:
    first, last = span.span()
    if first is None or last is None or "length" not in keys:
        raise SettingError("Rolling periods need a start, an end and a length, such as 6 months.")
    length = _duration(keys["length"], "length")
    step = _duration(keys["step"], "step") if "step" in keys else length
    spans: list[Span] = []
    while len(spans) <= MOST_RUNS:
        months, days = (len(spans) * each for each in step)
        start = first + pd.DateOffset(months=months, days=days)
        end = first + pd.DateOffset(months=months + length[0], days=days + length[1] - 1)
        if end > last:
            break
        spans.append((str(start.date()), str(end.date())))
    if not spans:
        raise SettingError(f"No period of {keys['length']} fits {span.start} to {span.end}.")
    return spans


def _duration(value: Any, key: str) -> tuple[int, int]:
    """In months and days."""
    units = {"day": (0, 1), "week": (0, 7), "month": (1, 0), "quarter": (3, 0), "year": (12, 0)}
    if parts := re.fullmatch(r"([1-9]\d{0,2})? ?([a-z]+?)s?", str(value).strip().lower()):
        for unit, (months, days) in units.items():
            if unit.startswith(parts[2]):
                return months * int(parts[1] or 1), days * int(parts[1] or 1)
    raise SettingError(f"Bad value {value!r:.60} for {key}: write it as 90 days, 6 months or 1y.")


def _is_symbol(value: Any) -> bool:
    if not isinstance(value, str):
        return isinstance(value, int | float)
    return not (value.lower().endswith(SUFFIXES) or re.search(r"[/\\]", value))


def _market_keys(given: Any, shared: dict[str, Any]) -> dict[str, Any]:
    """A market is symbols, files, or a mapping of the suite's keys for data."""
    if isinstance(given, Mapping):
        own = read_keys(cast(Any, given), (*MARKET, "name"), "market")
    elif all(map(_is_symbol, values.listed(given))):
        own = {"symbols": values.symbols(given, "markets")}
    else:
        own = {"data": given}
    if own.keys() & {"data", "sample"}:
        shared = {key: value for key, value in shared.items() if key not in SOURCES}
    return shared | own


class _Loader:
    """Reads each source once, however many markets and periods pick from it."""

    def __init__(self, each_symbol: bool) -> None:
        self._each_symbol = each_symbol
        self._read: dict[object, Market] = {}
        self._picked: dict[object, list[tuple[Market, str]]] = {}

    def markets(self, keys: Mapping[str, Any], span: Span) -> list[tuple[Market, str]]:
        """Each portfolio with its digest."""
        own, symbols = bool(keys.keys() & {"data", "sample"}), tuple(keys.get("symbols", ()))
        source = tuple((key, id(keys[key])) for key in MARKET if key in keys and key != "symbols")
        # Yahoo is asked for each period as `run` would ask, so that both find the same runs.
        asked = (source, None, (None, None)) if own else (source, symbols, span)
        if asked not in self._read:
            self._read[asked] = _load(keys, *asked[2])
        if (asked, symbols) not in self._picked:
            market = self._read[asked]
            market = market.select(symbols) if own and symbols else market
            found = map(market.select, market.symbols) if self._each_symbol else [market]
            self._picked[asked, symbols] = [(one, one.digest()) for one in found]
        return self._picked[asked, symbols]


def _load(keys: Mapping[str, Any], start: str | None, end: str | None) -> Market:
    given = cast("list[str | Path | Market]", values.listed(keys.get("data")))  # `load` checks.
    files = [Path(one) if isinstance(one, str) else one for one in given]
    sources = [*files, *([sample(*keys["sample"])] if keys.get("sample") else [])]
    if not sources and (keys.keys() & {"data", "sample"} or not keys.get("symbols")):
        raise SettingError(
            "The suite names no prices. Give data: FILE, symbols: AAPL (Yahoo) or sample: AAPL."
        )
    options = picked(keys, READING)
    options.update(start=start, end=end)
    feeds, benchmark = keys.get("feed") or None, keys.get("benchmark")
    prices = sources or yahoo(keys["symbols"], **options)
    return load(prices, feeds=feeds, benchmark=benchmark, **options)
