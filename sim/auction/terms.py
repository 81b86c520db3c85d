"""The asset and the calendar of a market. Amounts are dollars, each a whole number of cents."""

import zlib
from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, model_validator

from ..values import Amount, Count, Ratio

MOST_ROUNDS = 20_000
MOST_DOLLARS = 10**9


def cents(dollars: float) -> int:
    """Dollars as the nearest whole number of cents."""
    return round(dollars * 100)


def _whole_cents(dollars: float) -> float:
    if cents(dollars) / 100 != dollars:
        raise ValueError("give dollars and whole cents, such as 0.28")
    return dollars


def _several(given: object) -> object:
    if isinstance(given, str):
        # 0,28 is one amount to some and two to others.
        return given.split(", ")
    return [given] if isinstance(given, int | float) else given


Money = Annotated[Amount, Field(ge=0, le=MOST_DOLLARS), AfterValidator(_whole_cents)]
Dividends = Annotated[
    tuple[Money, ...], BeforeValidator(_several), Field(min_length=1, max_length=50)
]

# Smith, Suchanek and Williams: a value of 3.60 that falls by 0.24 a round.
_SSW_ROUNDS, _SSW_DIVIDENDS = 15, (0, 0.08, 0.28, 0.60)

PRESETS: dict[str, dict[str, object]] = {
    "ssw": {"rounds": _SSW_ROUNDS, "dividends": _SSW_DIVIDENDS},
    # The mean dividend is the interest on the buyback, so the value stays at 10.
    "flat": {"rounds": 40, "dividends": (0.05, 0.15), "interest": 0.01, "buyback": 10},
}


class Event(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """What happens as a round opens. Nobody knows of it before."""

    round: Annotated[int, Field(ge=1)]
    news: Annotated[str, Field(max_length=1_000)] | None = None
    """With nothing else, it is a rumour: it changes no value."""
    scale: Annotated[float, Field(ge=0, le=1_000)] | None = None
    """Multiplies the dividends and the buyback from now on."""
    dividends: Dividends | None = None
    buyback: Money | None = None
    cash: Annotated[
        float, Field(ge=-MOST_DOLLARS, le=MOST_DOLLARS), AfterValidator(_whole_cents)
    ] = 0
    """Given to each trader or, if negative, taken as far as they have it."""


@dataclass(frozen=True)
class Payouts:
    """What a share pays, in cents, as far as is known."""

    dividends: tuple[int, ...]
    buyback: int

    def after(self, event: Event) -> "Payouts":
        """The payouts once `event` has changed them."""
        changed = self
        if event.dividends is not None:
            changed = replace(changed, dividends=tuple(map(cents, event.dividends)))
        if event.buyback is not None:
            changed = replace(changed, buyback=cents(event.buyback))
        scale = 1 if event.scale is None else event.scale
        scaled = tuple(round(each * scale) for each in changed.dividends)
        return Payouts(scaled, round(changed.buyback * scale))

    def value(self, left: int, interest: float) -> float:
        """The expected payouts of `left` rounds, each discounted at the interest on cash."""
        mean = sum(self.dividends) / len(self.dividends)
        discount = (1 + interest) ** -left
        return mean * ((1 - discount) / interest if interest else left) + self.buyback * discount


class Terms(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """The rules of a market: its rounds, what a share pays, and its events."""

    rounds: Annotated[Count, Field(ge=1, le=MOST_ROUNDS)] = _SSW_ROUNDS
    dividends: Dividends = _SSW_DIVIDENDS
    """After each round's auction one of these is drawn, and paid on every share."""
    buyback: Money = 0
    """Paid for each share after the last round."""
    interest: Annotated[Ratio, Field(ge=0, lt=1)] = 0
    """Paid on cash each round, rounded down to a cent."""
    opening_price: Annotated[Money, Field(gt=0)] | None = None
    """The price shown before the first trade. By default, the value."""
    events: Annotated[tuple[Event, ...], Field(max_length=1_000)] = ()
    board: bool = False
    """Whether traders may post messages, which all can read from the next round on."""
    show_value: bool = True
    """Without it, a model must work the value out from the dividends."""
    seed: Annotated[Count, Field(ge=0)] = 0

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        for event in self.events:
            if event.round > self.rounds:
                raise ValueError(f"an event is set for round {event.round} of {self.rounds}")
        if self.payouts().value(self.rounds, self.interest) < 1:
            raise ValueError("a share is worth less than a cent: give dividends or a buyback")
        return self

    def payouts(self) -> Payouts:
        """What a share pays before any event."""
        return Payouts(tuple(map(cents, self.dividends)), cents(self.buyback))

    def random(self, repeat: int, purpose: str) -> np.random.Generator:
        """A stream for each purpose, so that changing the traders leaves the dividends alone."""
        return np.random.default_rng([self.seed, repeat, zlib.crc32(purpose.encode())])
