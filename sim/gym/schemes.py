"""The three plug-in points of the environment, and the order that passes through the first."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any, Self, TypeVar, cast

import numpy as np
from gymnasium import Space, spaces

from ..errors import AgentError, SettingError, unknown
from ..proposals import ProposedOrder
from .scene import Scene


class ActionError(AgentError, ValueError):
    """An action is outside the action space, or a scheme made no usable order of it."""


@dataclass(frozen=True, slots=True)
class Order:
    """Trade `size` units: above zero buys, and below zero sells. The other numbers are prices."""

    size: float
    limit: float | None = None
    stop: float | None = None
    sl: float | None = None
    """The stop-loss of the position that the order opens or adds to."""
    tp: float | None = None
    """Its take-profit."""
    tag: object = None
    """For the scheme's own use."""
    asset: str | None = None
    """The symbol, where the market has several."""


class Scheme:
    """The base of the three kinds of scheme."""

    def fitted(self, env: Scene, window_size: int) -> Self:
        """The scheme to use in `env`. Return a copy to take a size from it or to keep state."""
        return self


class ActionScheme(Scheme, ABC):
    """Turns an agent's action into orders."""

    @property
    @abstractmethod
    def action_space(self) -> Space[Any]:
        """The actions that an agent may take."""

    @abstractmethod
    def get_orders(self, action: Any, env: Scene) -> Iterable[Order | ProposedOrder]:
        """The orders for an action. A `ProposedOrder` can be sized by weight, or cancel others."""


class ObserverScheme(Scheme, ABC):
    """Makes the observation that an agent sees.

    If it has `window_size` or `features`, episodes start once that much of them is known.
    """

    @property
    @abstractmethod
    def observation_space(self) -> Space[Any]:
        """The space that every observation lies in."""

    @abstractmethod
    def get_observation(self, env: Scene) -> object:
        """The observation at the current close."""


class RewardScheme(Scheme, ABC):
    """Gives the reward for each step."""

    @abstractmethod
    def get_reward(self, env: Scene) -> float:
        """The step's reward. It is taken after the bar, and after an ending episode's last sale."""

    def reset(self) -> None:
        """Called as each episode starts."""


S = TypeVar("S")


def fit(scheme: S, env: Scene, window_size: int) -> S:
    """The scheme to use in `env`: see `Scheme.fitted`."""
    if isinstance(scheme, type):
        raise SettingError(f"{scheme.__name__} is a class: pass an instance, {scheme.__name__}().")
    return scheme.fitted(env, window_size) if isinstance(scheme, Scheme) else scheme


def positive(name: str, value: object, most: float = 1e15) -> None:
    """Raise `SettingError` unless the setting `name` is above 0 and at most `most`."""
    if not isinstance(value, Real) or not 0 < float(value) <= most:
        raise SettingError(f"Bad value {value!r} for {name}: give a number in (0, {most:g}].")


def bad_action(action: object, space: object) -> ActionError:
    """The error for an action that is not in `space`."""
    return ActionError(f"The action {' '.join(repr(action).split())[:60]} is not in {space}.")


def checked_action(action: object, space: Space[Any]) -> object:
    """The action as its space has it. Networks give one-item arrays, and float64 for float32."""
    try:
        given: Any = np.asarray(action)
        value: Any = action
        if isinstance(space, spaces.Discrete):
            value = given.item()
        elif isinstance(space, spaces.Box):
            value = given.astype(space.dtype, casting="same_kind").reshape(space.shape)
        elif isinstance(space, spaces.MultiDiscrete):
            value = given
        if space.contains(value):
            return value
    except (TypeError, ValueError, OverflowError):
        pass
    raise bad_action(action, cast(object, space))


def proposed(orders: Iterable[Order | ProposedOrder] | None, env: Scene) -> list[ProposedOrder]:
    """A scheme's orders as the broker takes them.

    An order that turns a position round becomes an exit and an entry, so that a rule which
    forbids the entry still lets the position close.
    """
    found: list[ProposedOrder] = []
    held: dict[str, float] = {}
    for order in orders or ():
        if isinstance(order, ProposedOrder):
            found.append(order)
            continue
        symbol, size = _checked(order, env)
        before = held.get(symbol, env.positions[symbol].size)
        leaving = min(abs(size), abs(before)) if size * before < 0 else 0.0
        if order.limit is None and order.stop is None:
            held[symbol] = before + size
        new_order = partial(ProposedOrder, symbol, limit=order.limit, stop=order.stop)
        if leaving:
            found.append(new_order("cover" if size > 0 else "sell", shares=leaving))
        if entering := abs(size) - leaving:
            entry = new_order("buy" if size > 0 else "short", shares=entering)
            entry.stop_loss_price, entry.take_profit_price = order.sl, order.tp
            found.append(entry)
    return found


def _checked(order: object, env: Scene) -> tuple[str, float]:
    if not isinstance(order, Order):
        raise ActionError(f"get_orders must return a list of Order, not of {type(order).__name__}.")
    if order.asset is None and len(env.symbols) != 1:
        raise ActionError("The market has several symbols: name one, as in Order(1, asset='A').")
    symbol = env.symbols[0] if order.asset is None else order.asset
    if symbol not in env.positions:
        raise ActionError(unknown("symbol", symbol, env.symbols))
    if not math.isfinite(size := float(order.size)):
        raise ActionError(f"An order's size is {size}, which is not a number of units.")
    return symbol, size
