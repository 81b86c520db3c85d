"""When a bar really closes, which decides what news a decision can have seen."""

import re
from collections.abc import Sequence
from datetime import time
from functools import cache
from typing import Any, cast

import numpy as np
import pandas as pd

from ..calendar import trades_every_day
from ..errors import DataError, SettingError, unknown
from ..market import CLOSE, Market
from .timestamps import DAY, Times, to_utc

ALWAYS = "24/7"
NEW_YORK = "XNYS"

_SUFFIX_TABLE = """US:XNYS OQ:XNYS N:XNYS L:XLON UK:XLON DE:XETR F:XFRA PA:XPAR AS:XAMS BR:XBRU
    MI:XMIL MC:XMAD LS:XLIS SW:XSWX VI:XWBO ST:XSTO OL:XOSL CO:XCSE HE:XHEL IR:XDUB WA:XWAR
    IS:XIST TO:XTSE V:XTSE SA:BVMF MX:XMEX T:XTKS JP:XTKS HK:XHKG SS:XSHG SH:XSHG SZ:XSHG KS:XKRX
    KQ:XKRX TW:XTAI TWO:XTAI SI:XSES NS:XBOM BO:XBOM AX:XASX NZ:XNZE JK:XIDX KL:XKLS BK:XBKK
    JO:XJSE TA:XTAE SR:XSAU"""
_SUFFIXES = dict[str, str](re.findall(r"(\w+):(\w+)", _SUFFIX_TABLE))
ZONES = {
    "America/New_York": NEW_YORK,
    "America/Chicago": NEW_YORK,
    "America/Toronto": "XTSE",
    "America/Sao_Paulo": "BVMF",
    "Europe/London": "XLON",
    "Europe/Berlin": "XETR",
    "Europe/Paris": "XPAR",
    "Europe/Zurich": "XSWX",
    "Asia/Tokyo": "XTKS",
    "Asia/Seoul": "XKRX",
    "Asia/Shanghai": "XSHG",
    "Asia/Hong_Kong": "XHKG",
    "Asia/Kolkata": "XBOM",
    "Australia/Sydney": "XASX",
    "UTC": ALWAYS,
}
_CLOSE_NAMES = {"종가": "XKRX", "收盘": "XSHG", "收盘价": "XSHG", "終値": "XTKS"}
_TICK = np.timedelta64(1, "us")


def guess_exchange(symbol: str, close_name: str = "") -> str | None:
    """The exchange that a symbol's suffix or a header's language gives away."""
    suffix = symbol.rpartition(".")[2] if "." in symbol else ""
    return _SUFFIXES.get(suffix.upper()) or _CLOSE_NAMES.get(close_name)


def known_exchange(name: str) -> str:
    """The calendar's own name for an exchange that a user named."""
    import exchange_calendars

    known = exchange_calendars.get_calendar_names()
    if name.upper() not in known:
        raise SettingError(unknown("exchange", name, known))
    return str(cast(Any, exchange_calendars).resolve_alias(name.upper()))


def exchanges_of(market: Market) -> dict[str, str]:
    """Each symbol's exchange. One that nothing names is New York, unless its holidays differ."""
    found = dict(market.exchanges)
    for symbol, close in zip(market.symbols, market.bars[:, CLOSE], strict=True):
        if symbol in found:
            continue
        times = market.times[~np.isnan(close)]
        found[symbol] = ALWAYS if trades_every_day(times) else NEW_YORK
        if found[symbol] == NEW_YORK and not _fits_new_york(symbol, times):
            raise DataError(
                f"{symbol} does not trade on New York's days, and feeds need the time of its close."
                " Name its exchange with --exchange, such as XLON, XETR, XBOM, XTKS or 24/5."
            )
    return found


def zone_of(exchange: str, times: Times) -> str:
    return "UTC" if exchange == ALWAYS else str(_calendar(exchange, times).tz)


def closing_times(market: Market) -> Times:
    exchanges = sorted(set(exchanges_of(market).values()))
    if market.intraday:
        closes = [_bar_ends(market, exchange) for exchange in exchanges]
    else:
        closes = [_sessions(exchange, market.times)[1] for exchange in exchanges]
    return np.minimum.reduce(closes)


def outcome_time(market: Market) -> np.datetime64:
    """When, in UTC, the outcome of a decision at the last bar begins: at the next session's open
    or, where trading goes straight on, when the next bar ends."""
    close, last = market.closing_times()[-1], market.times[-1:]
    step = np.diff(market.times[-50:]).min() if market.intraday and len(market.times) > 1 else DAY
    moments: list[np.datetime64] = []
    for exchange in set(exchanges_of(market).values()):
        if exchange == ALWAYS:
            moments.append(close + step)
            continue
        schedule = _calendar(exchange, last).schedule
        opens, closes = (
            schedule[edge].dt.tz_convert(None).to_numpy("datetime64[us]")
            for edge in ("open", "close")
        )
        session = int(closes.searchsorted(close, "right"))
        if session == len(opens):  # The calendar knows no later day.
            return close
        trades_on = opens[session] <= close + np.timedelta64(1, "m")
        moments.append(min(close + step, closes[session]) if trades_on else opens[session])
    return min(moments)


def _fits_new_york(symbol: str, times: Times) -> bool:
    if re.fullmatch(r"\d{4,6}([._].*)?", symbol):
        return False
    days = np.unique(times.astype("datetime64[D]"))
    if len(days) < 2 or np.median(np.diff(days)) > 3 * DAY:
        return True
    sessions = _calendar(NEW_YORK, times).sessions.to_numpy().astype("datetime64[D]")
    missed = np.setdiff1d(sessions[(sessions >= days[0]) & (sessions <= days[-1])], days)
    # Made-up data trades on holidays, and real data has gaps. Only another country's has both.
    return min(len(missed), len(np.setdiff1d(days, sessions))) <= len(days) // 500


def _calendar(exchange: str, times: Times) -> Any:
    years = times[[0, -1]].astype("datetime64[Y]").astype(int) + 1970
    return _calendar_for(exchange, int(years[0]) - 1, int(years[1]) + 1)


@cache
def _calendar_for(exchange: str, first: int, last: int) -> Any:
    import exchange_calendars

    start, end = pd.Timestamp(first, 12, 20), pd.Timestamp(last, 1, 10)
    try:
        return exchange_calendars.get_calendar(exchange, start, end)
    except ValueError:
        # Some calendars know their holidays for a span of years only. Beyond it, usual hours hold.
        return exchange_calendars.get_calendar(exchange)


def _sessions(exchange: str, days: Times) -> tuple[Times, Times]:
    """Each day's open and close in UTC: its session's, or the usual hours on a day with none."""
    if exchange == ALWAYS:
        # The stroke of midnight belongs to the next day, and so does a row known by its date alone.
        return days, days + DAY - _TICK
    calendar = _calendar(exchange, days)
    schedule = calendar.schedule.reindex(pd.DatetimeIndex(days))
    edges: list[Times] = []
    for edge in ("open", "close"):
        clock = cast(Sequence[tuple[Any, time]], getattr(calendar, f"{edge}_times"))[-1][1]
        minutes = getattr(calendar, f"{edge}_offset") * 1440 + clock.hour * 60 + clock.minute
        usual = to_utc(days + np.timedelta64(minutes, "m"), str(calendar.tz), late=False)
        real = schedule[edge].dt.tz_convert(None).to_numpy("datetime64[us]")
        edges.append(np.where(np.isnat(real), usual, real))
    return edges[0], np.minimum(edges[1], days + DAY - _TICK)


def _bar_ends(market: Market, exchange: str) -> Times:
    """A bar stamped at its open ends one step later. Any other is taken to end at its stamp."""
    times = market.times
    step = np.diff(times[:2000]).min() if len(times) > 1 else _TICK
    if exchange == ALWAYS:
        return times + step - _TICK
    zone = zone_of(exchange, times)
    readings = [times] if market.in_utc else [to_utc(times, zone, late=False), times]
    for starts in readings:
        local = pd.DatetimeIndex(starts, tz="UTC").tz_convert(zone).tz_localize(None)
        opens, closes = _sessions(exchange, local.normalize().to_numpy())
        if (starts == opens).any() and ((starts >= opens) & (starts < closes)).mean() > 0.95:
            return np.minimum(starts + step, np.maximum(closes, starts))
    return np.minimum.reduce(readings)
