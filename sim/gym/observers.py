"""Built-in observer schemes. With several symbols, each column is there once for each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from gymnasium import Space, spaces

from ..errors import SettingError
from ..values import read_count
from .feature_table import LARGEST, Observed, observed
from .scene import Scene
from .schemes import ObserverScheme


def _box(*shape: int) -> spaces.Box:
    return spaces.Box(-LARGEST, LARGEST, shape, np.float32)


@dataclass
class _Windowed(ObserverScheme):
    window_size: int | None = None
    """By default, the environment's."""
    symbols: int = field(default=1, kw_only=True, repr=False)

    @property
    def size(self) -> int:
        return read_count("window_size", self.window_size)

    def fitted(self, env: Scene, window_size: int) -> Self:
        size = window_size if self.window_size is None else self.size
        return replace(self, window_size=size, symbols=len(env.symbols))


@dataclass
class DefaultObserver(_Windowed):
    """The last rows of `features`, the current bar last, as they are in the data."""

    features: Sequence[str] | None = None
    """By default all columns but prices and volume, or `Close` if there are no others."""

    @property
    def names(self) -> tuple[str, ...]:
        """`features` as a tuple."""
        return (self.features,) if isinstance(self.features, str) else tuple(self.features or ())

    def fitted(self, env: Scene, window_size: int) -> Self:
        names = env.features or ("Close",) if self.features is None else self.names
        if not names:
            raise SettingError("An observer needs at least one feature.")
        env.window(names, 0)
        return replace(super().fitted(env, window_size), features=names)

    @property
    def observation_space(self) -> Space[Any]:
        return _box(self.size, len(self.names) * self.symbols)

    def get_observation(self, env: Scene) -> Observed | dict[str, Observed]:
        return env.window(self.names, self.window_size or 0)


@dataclass
class PositionObserver(DefaultObserver):
    """`market` is the default window. `position` is the units held, then the unrealised profit."""

    @property
    def observation_space(self) -> Space[Any]:
        return spaces.Dict(market=super().observation_space, position=_box(2 * self.symbols))

    def get_observation(self, env: Scene) -> dict[str, Observed]:
        held = env.positions.values()
        position = [each.size for each in held] + [each.unrealized_pnl for each in held]
        market = env.window(self.names, self.window_size or 0)
        return {"market": market, "position": np.array(position, np.float32)}


@dataclass
class LogReturnsObserver(_Windowed):
    """The last log returns from close to close, dividends included."""

    features: ClassVar[tuple[str, ...]] = ("Close",)

    @property
    def observation_space(self) -> Space[Any]:
        return _box(self.size, self.symbols) if self.symbols > 1 else _box(self.size)

    def get_observation(self, env: Scene) -> Observed:
        closes = env.window(self.features, self.size + 1)
        ratios = np.divide(closes[1:], closes[:-1], np.ones_like(closes[1:]), where=closes[:-1] > 0)
        return np.log(ratios if self.symbols > 1 else ratios[:, 0])


@dataclass
class IndicatorObserver(_Windowed):
    """Seven numbers a symbol, each scaled by the last `window_size` bars or by the account:

    the price's z-score, the position's weight, cash over equity, the episode's return, RSI(14) from
    -1 to 1, the MACD line over the prices' deviation, and the log of volume over its mean.
    """

    window_size: int | None = 34
    """MACD needs this many bars."""
    features: ClassVar[tuple[str, ...]] = ("Close",)

    @property
    def observation_space(self) -> Space[Any]:
        return _box(7 * self.symbols)

    def get_observation(self, env: Scene) -> Observed:
        equity, rows = env.equity, list[float]()
        account = env.cash / equity if equity > 0 else 0.0, equity / env.starting_cash - 1
        volumes = env.window(("Volume",), self.size).T
        for position, volume in zip(env.positions.values(), volumes, strict=True):
            asset = position.asset
            closes = asset.closes(self.size)
            varied = len(closes) and closes.min() < closes.max()
            mean, deviation = (closes.mean(), closes.std()) if varied else (0.0, math.inf)
            traded = math.log(volume[-1] / volume.mean()) if volume[-1] > 0 else 0.0
            trend = asset.rsi() / 50 - 1, asset.macd()[0] / deviation
            rows += [(asset.price - mean) / deviation, asset.weight, *account, *trend, traded]
        return observed(rows)
