"""Built-in action schemes. With several symbols, an action has one entry for each."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import ArrayLike

from ..asset import Asset
from ..proposals import ProposedOrder
from .scene import Scene
from .schemes import ActionScheme, Order, positive

_Orders = list[Order | ProposedOrder]


@dataclass
class _EachSymbol(ActionScheme):
    symbols: int = field(default=1, kw_only=True, repr=False)

    def fitted(self, env: Scene, window_size: int) -> Self:
        return replace(self, symbols=len(env.symbols))

    def get_orders(self, action: ArrayLike, env: Scene) -> _Orders:
        """A symbol with no bar is left alone. New orders replace those that still work."""
        orders: _Orders = []
        for choice, position in zip(np.ravel(action).tolist(), env.positions.values(), strict=True):
            asset = position.asset
            if asset.trading and (own := self._orders(choice, asset)) is not None:
                orders += [asset.cancel(), *own] if asset.orders else own
        return orders

    def _orders(self, choice: float, asset: Asset) -> _Orders | None:
        """None leaves the symbol's working orders as they are."""
        raise NotImplementedError


@dataclass
class SizedAction(_EachSymbol):
    """Each action stands for a number of units. The environment runs these in compiled code."""

    adds: ClassVar[bool] = False
    """Whether the units are traded, as opposed to held afterwards."""

    @property
    def units(self) -> tuple[float, ...]:
        """The number of units for each action. NaN does nothing."""
        raise NotImplementedError

    @property
    def action_space(self) -> Space[Any]:
        choices = len(self.units)
        several = self.symbols > 1
        return (
            spaces.MultiDiscrete([choices] * self.symbols) if several else spaces.Discrete(choices)
        )

    def _orders(self, choice: float, asset: Asset) -> _Orders | None:
        if math.isnan(size := self.units[int(choice)]):
            return None
        size -= 0 if self.adds else asset.shares
        return [Order(size, asset=asset.symbol)] if size else []


@dataclass
class DefaultAction(SizedAction):
    """0 is long, 1 is short and 2 is flat, by `size` units."""

    size: float = 1

    def __post_init__(self) -> None:
        positive("size", self.size)

    @property
    def units(self) -> tuple[float, ...]:
        return self.size, -self.size, 0


@dataclass
class SellHoldBuy(SizedAction):
    """0 sells `size` units, 1 holds, and 2 buys as many, on top of the position."""

    size: float = 1
    adds: ClassVar[bool] = True

    def __post_init__(self) -> None:
        positive("size", self.size)

    @property
    def units(self) -> tuple[float, ...]:
        return -self.size, math.nan, self.size


@dataclass
class TieredAction(SizedAction):
    """Flat, then long by each of `sizes`, then short by each, and last of all hold."""

    sizes: tuple[float, ...] = (5, 20)

    def __post_init__(self) -> None:
        for size in self.sizes:
            positive("sizes", size)

    @property
    def units(self) -> tuple[float, ...]:
        return 0, *self.sizes, *(-size for size in self.sizes), math.nan


@dataclass
class _Weighted(_EachSymbol):
    weight: float = 1.0
    """The share of equity in full positions, split equally over the symbols."""

    def __post_init__(self) -> None:
        positive("weight", self.weight, 100)

    def _toward(self, share: float, asset: Asset) -> _Orders:
        target = abs(share) * self.weight / self.symbols
        enter, shrink = (asset.buy, asset.sell) if share > 0 else (asset.short, asset.cover)
        if asset.shares * share > 0:
            return [(enter if target > abs(asset.weight) else shrink)(weight=target)]
        leaving: _Orders = [asset.exit()] if asset.shares else []
        return [*leaving, enter(weight=target)] if target else leaving


@dataclass
class WeightedAction(_Weighted):
    """0 is long, 1 is short and 2 is flat. An entry is sized by equity, and then left to drift."""

    @property
    def action_space(self) -> Space[Any]:
        return DefaultAction(symbols=self.symbols).action_space

    def _orders(self, choice: float, asset: Asset) -> _Orders:
        side = (1, -1, 0)[int(choice)]
        return [] if asset.shares * side > 0 else self._toward(side, asset)


@dataclass
class ContinuousAllocation(_Weighted):
    """A number from -1, a full short, to 1, a full long. Each step rebalances to it."""

    @property
    def action_space(self) -> Space[Any]:
        return spaces.Box(-1.0, 1.0, (self.symbols,), np.float32)

    def _orders(self, choice: float, asset: Asset) -> _Orders:
        return self._toward(choice, asset)
