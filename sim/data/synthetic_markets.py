"""Made-up markets, which no model can have memorised, with a known edge or none."""

from collections.abc import Sequence
from datetime import date
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ..errors import SettingError, invalid
from ..market import CLOSE, FIELDS, Floats, Market
from ..trading_hours import NEW_YORK
from .assembly import refuse_size
from .loader import DataSource, load
from .samples import sample

Kind = Literal["random", "trend", "range", "regimes", "crash", "resampled"]

SIGNAL_BARS, REGIME_BARS, BLOCK_BARS, CRASH_BARS = 20, 120, 10, 10
OVERNIGHT = 0.2
"""The share of a bar's variance that falls between a close and the next open."""

_OUTLOOKS = {
    1: (
        "{} raises its outlook as orders grow",
        "Analysts upgrade {} on strong demand",
        "{} wins a large contract",
        "{} beats expectations, and margins improve",
    ),
    -1: (
        "{} cuts its outlook as orders weaken",
        "Analysts downgrade {} on weak demand",
        "{} loses a large customer",
        "{} misses expectations, and margins worsen",
    ),
}


class _Parameters(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, defer_build=True, title="synthetic")

    kind: Kind
    seed: int = Field(ge=0)
    bars: int = Field(ge=2, le=50_000)
    symbols: int = Field(ge=1)
    volatility: float = Field(gt=0, le=0.1)
    edge: float = Field(ge=0, le=0.05)
    start: date


def synthetic(
    kind: Kind = "random",
    *,
    seed: int = 0,
    bars: int = 756,
    symbols: int | Sequence[str] = 1,
    volatility: float = 0.015,
    edge: float = 0.0,
    news: bool = False,
    like: "DataSource | None" = None,
    start: str | date = "2020-01-01",
) -> Market:
    """Daily bars that depend only on these arguments.

    The feature `signal` is 1 or -1 and changes about every 20 bars. It adds `edge` times its value
    to the expected return of the next bar, from open to close; with no edge it predicts nothing.
    `news` gives the signal as headlines, among reports of large moves that are already past.
    `resampled` draws blocks of the real returns in `like`, by default the sample prices.
    """
    names = [symbols] if isinstance(symbols, str) else symbols
    count = names if isinstance(names, int) else len(names)
    asked = {"kind": kind, "seed": seed, "bars": bars, "symbols": count, "start": start}
    try:
        parameters = _Parameters.model_validate(asked | {"volatility": volatility, "edge": edge})
    except ValidationError as error:
        raise invalid(error) from None
    refuse_size(count, bars, len(FIELDS) + 1)
    if isinstance(names, int):
        names = [f"SYN{number}" for number in range(1, count + 1)]
    if len(set(names)) < count:
        raise SettingError("Each synthetic symbol needs a name of its own.")
    real = _real_returns(like) if kind == "resampled" else np.empty(0)
    own = [_symbol(parameters, index, real) for index in range(count)]
    market = Market(
        symbols=tuple(names),
        times=pd.bdate_range(parameters.start, periods=bars).to_numpy("datetime64[us]"),
        bars=np.stack([prices for prices, _ in own]),
        features={"signal": np.stack([signal for _, signal in own])},
        source=f"synthetic {kind}, seed {seed}" + (f", edge {edge:g}" if edge else ""),
        exchanges=dict.fromkeys(names, NEW_YORK),
    )
    return load(market, feeds={"news": _news(market, parameters)}) if news else market


def _real_returns(like: "DataSource | None") -> Floats:
    market = sample("IBM", "MSFT") if like is None else load(like)
    closes = market.bars[:, CLOSE]
    if market.splits is not None:
        closes = closes * market.splits.cumprod(axis=1)
    if market.adjustments is not None:
        closes = closes * market.adjustments
    returns = np.concatenate([np.diff(np.log(own[~np.isnan(own)])) for own in closes])
    if len(returns) < 2 * BLOCK_BARS:
        raise SettingError(f"Resampling needs over {2 * BLOCK_BARS} real bars to draw from.")
    return returns


def _switching(random: np.random.Generator, bars: int, lasting: int) -> Floats:
    """1 or -1, changing once in `lasting` bars on average."""
    return random.choice([-1.0, 1.0]) * np.cumprod(
        np.where(random.random(bars) < 1 / lasting, -1, 1)
    )


def _symbol(parameters: _Parameters, index: int, real: Floats) -> tuple[Floats, Floats]:
    # A stream for each purpose, so that planting an edge changes nothing else.
    moves, shapes, signals = np.random.default_rng([parameters.seed, index]).spawn(3)
    returns, spread = _returns(parameters, moves, real)
    signal = _switching(signals, parameters.bars, SIGNAL_BARS)
    noise = shapes.standard_normal((2, parameters.bars))
    overnight = OVERNIGHT * returns + np.sqrt(OVERNIGHT * (1 - OVERNIGHT)) * spread * noise[0]
    session = returns - overnight + parameters.edge * np.append(0, signal[:-1])
    close = 100 * np.exp(np.cumsum(overnight + session))
    open_ = close / np.exp(session)
    # The extremes of a random walk from open to close. Any others give stops or limits an edge.
    draws = shapes.standard_exponential((2, parameters.bars))
    wicks = (np.sqrt(session**2 + 2 * (1 - OVERNIGHT) * spread**2 * draws) - abs(session)) / 2
    high = np.maximum(open_, close) * np.exp(wicks[0])
    low = np.minimum(open_, close) / np.exp(wicks[1])
    volume: Floats = np.rint(1e6 * np.exp(0.3 * noise[1]) * (1 + abs(returns) / spread))
    return np.array([open_, high, low, close, volume]), signal


def _returns(
    parameters: _Parameters, random: np.random.Generator, real: Floats
) -> tuple[Floats, Floats]:
    """Log returns from close to close, and the deviation of each."""
    bars, usual = parameters.bars, parameters.volatility
    if parameters.kind == "resampled":
        starts = random.integers(len(real) - BLOCK_BARS, size=bars // BLOCK_BARS + 1)
        drawn = real[(starts[:, None] + np.arange(BLOCK_BARS)).ravel()[:bars]]
        return drawn, np.full(bars, real.std() or usual)
    shocks, spread, drift = random.standard_normal(bars), np.full(bars, usual), np.zeros(bars)
    if parameters.kind == "range":
        level = pd.Series(np.append(0, usual * shocks / 0.1)).ewm(alpha=0.1, adjust=False).mean()
        return np.diff(level.to_numpy()), spread
    if parameters.kind == "trend":
        drift += 0.12 * usual
    elif parameters.kind == "regimes":
        calm = _switching(random, bars, REGIME_BARS) > 0
        drift, spread = np.where(calm, 0.12, -0.15) * usual, np.where(calm, 0.7, 1.6) * usual
    elif parameters.kind == "crash":
        # Every symbol falls on the same days, as in a real crash.
        first = int(bars * np.random.default_rng(parameters.seed).uniform(0.4, 0.8))
        drift += 0.04 * usual
        drift[first : first + CRASH_BARS] = np.log(0.6) / CRASH_BARS
        spread[first + CRASH_BARS : first + 4 * CRASH_BARS] *= 2
    # Less half the variance, or prices with no drift would still be expected to rise.
    return drift + spread * shocks - spread**2 / 2, spread


def _news(market: Market, parameters: _Parameters) -> pd.DataFrame:
    rows: list[tuple[np.datetime64, str, str]] = []
    morning, evening = np.timedelta64(13, "h"), np.timedelta64(22, "h")
    for index, symbol in enumerate(market.symbols):
        random = np.random.default_rng([parameters.seed, index, 1])
        signal = market.features["signal"][index]
        told = (np.diff(signal, prepend=0) != 0) | (random.random(parameters.bars) < 0.3)
        for bar in np.flatnonzero(told):
            wording = str(random.choice(_OUTLOOKS[int(signal[bar])]))
            rows.append((market.times[bar] + morning, symbol, wording.format(symbol)))
        close = market.bars[index, CLOSE]
        change = np.append(0, close[1:] / close[:-1] - 1)
        for bar in np.flatnonzero(abs(change) > 2 * parameters.volatility):
            moved = f"{symbol} closed {abs(change[bar]):.1%} {'up' if change[bar] > 0 else 'down'}"
            rows.append((market.times[bar] + evening, symbol, moved))
    return pd.DataFrame(rows, columns=["published_utc", "symbol", "headline"])
