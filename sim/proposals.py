"""What an agent asks for, and how that decision ended."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, TypedDict, cast

from .errors import AgentError, unknown

Action = Literal["buy", "sell", "hold", "short", "cover", "protect", "cancel"]
Status = Literal["ok", "tuned", "vetoed", "error"]


class StopKeywords(TypedDict, total=False):
    """The fields of a `ProposedOrder` that protect a position, as keyword arguments."""

    stop_loss: float | None
    take_profit: float | None
    stop_loss_price: float | None
    take_profit_price: float | None
    trailing_stop: float | None


class OrderKeywords(StopKeywords, total=False):
    """The fields of a `ProposedOrder` other than its symbol and action, as keyword arguments."""

    weight: float | None
    cash_fraction: float | None
    shares: float | None
    limit: float | None
    stop: float | None
    trail: float | None
    expires: int | None


@dataclass(slots=True)
class ProposedOrder:
    """One order. Give at most one of `weight`, `cash_fraction` and `shares`.

    `buy` only raises a holding and `short` only lowers it below zero. `sell` and `cover` only
    shrink a position, and with no size they close it. `protect` replaces a position's stops,
    `cancel` withdraws the symbol's working orders, and `hold` does nothing.
    """

    symbol: str
    action: Action
    weight: float | None = None
    """The share of equity to hold afterwards; positive for shorts too."""
    cash_fraction: float | None = None
    """The share of the cash to spend, fees included."""
    shares: float | None = None
    stop_loss: float | None = None
    """As a fraction of the fill price. It covers the whole position."""
    take_profit: float | None = None
    stop_loss_price: float | None = None
    take_profit_price: float | None = None
    trailing_stop: float | None = None
    """Close the position when the price falls back this fraction from its best since the entry."""
    limit: float | None = None
    """Trade at this price or better."""
    stop: float | None = None
    """Wait until the price touches this level."""
    trail: float | None = None
    """Wait until the price turns this fraction from its best since the order was placed."""
    expires: int | None = None
    """How many bars the order may work. Without it, it works until it is filled or cancelled."""

    @staticmethod
    def of(written: object) -> "ProposedOrder":
        """The order in a mapping of its fields, as `to_dict` gives it."""
        if not isinstance(written, Mapping):
            raise AgentError(f"An order must be a ProposedOrder, not {type(written).__name__}.")
        values = cast("Mapping[str, Any]", written)
        for name in values.keys() - _NAMES:
            raise AgentError(unknown("field of an order", name, _NAMES))
        if not values.keys() >= {"symbol", "action"}:
            raise AgentError("An order must have a symbol and an action.")
        return ProposedOrder(**values)

    def copy(self) -> "ProposedOrder":
        """A copy. A per-bar strategy makes many, and `dataclasses.replace` is 5 times slower."""
        return ProposedOrder(*_FIELDS(self))

    def to_dict(self) -> dict[str, object]:
        """The fields that are set."""
        pairs = zip(_NAMES, _FIELDS(self), strict=True)
        return {name: value for name, value in pairs if value is not None}


_NAMES = [each.name for each in fields(ProposedOrder)]
_FIELDS = operator.attrgetter(*_NAMES)


@dataclass(slots=True)
class Proposal:
    """An agent's answer. With no orders it holds. Symbols that it does not mention stay."""

    orders: Sequence[ProposedOrder] = ()
    reasoning: str = ""
    confidence: float | None = None
    strategy: str | None = None
    """In the tuner and commander designs, the strategy that is to trade from now on."""
    parameters: Mapping[str, float] | None = None
    regime: str | None = None

    def with_orders(self, orders: Sequence[ProposedOrder]) -> "Proposal":
        """A copy that has other orders."""
        return replace(self, orders=orders, parameters=self.parameters and dict(self.parameters))

    def to_dict(self) -> dict[str, object]:
        """The proposal as a model writes it."""
        written: dict[str, object] = {
            "reasoning": self.reasoning,
            "confidence": self.confidence,
            "orders": [order.to_dict() for order in self.orders],
        }
        if self.strategy is not None:
            written |= {"strategy": self.strategy, "parameters": dict(self.parameters or {})}
        return written | ({"regime": self.regime} if self.regime else {})


@dataclass(slots=True)
class Decision:
    """A proposal with what the gate made of it. Only `approved` reaches the broker."""

    status: Status
    proposal: Proposal | None = None
    approved: Proposal | None = None
    error: str | None = None


@dataclass(slots=True)
class Halt(Decision):
    """A rule's orders that close every position. They are placed between decisions."""
