"""Cost models. Commissions add up with `+`; a function of your own works in their place."""

from collections.abc import Callable, Mapping
from dataclasses import astuple, fields
from typing import Annotated, Self, cast

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, model_validator
from pydantic.dataclasses import dataclass
from pydantic_core import ArgsKwargs

from .errors import SettingError, invalid, unknown
from .values import Amount, Ratio, pairs


def _below_one(rate: float) -> float:
    if not 0 <= rate < 1:
        raise ValueError("give a rate of 0 or more and less than 1 (0.001 means 0.1%)")
    return rate


Fee = Annotated[Amount, Field(ge=0)]
Rate = Annotated[Ratio, AfterValidator(_below_one)]

CommissionFunction = Callable[[float, float], float]
"""`(shares, price) -> fee`. Shares are negative for a sale. A larger trade must not cost less."""

SlippageFunction = Callable[[float, float, float], float]
"""`(shares, price, the bar's volume) -> fraction` by which the price moves against the trader."""


@dataclass(frozen=True, config={"extra": "forbid", "defer_build": True})
class _Cost:
    @model_validator(mode="wrap")
    @classmethod
    def _in_one_line(cls, given: object, check: Callable[[object], Self]) -> Self:
        try:
            return check(given)
        except ValidationError as error:
            if not isinstance(given, ArgsKwargs):
                raise  # It is a field of `Settings`, which reports the fault under its name.
            raise invalid(error, (each.name for each in fields(cls))) from None


@dataclass(frozen=True, config={"extra": "forbid"})
class Commission(_Cost):
    """fee = max(minimum, rate * value + per_share * shares + fixed) + sales_tax * value sold"""

    rate: Rate = 0.0
    per_share: Fee = 0.0
    fixed: Fee = 0.0
    minimum: Fee = 0.0
    sales_tax: Rate = 0.0

    def __add__(self, other: "Commission") -> "Commission":
        return Commission(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))


@dataclass(frozen=True, config={"extra": "forbid"})
class Slippage(_Cost):
    """slippage = rate + impact * min(1, shares / the bar's volume) ** 2"""

    rate: Rate = 0.0
    impact: Annotated[Ratio, Field(ge=0, le=0.5)] = 0.0


def cost_parts(given: object) -> Mapping[str, object] | None:
    """The parts that a mapping names, or a text such as `per_share=0.005,minimum=1`."""
    if isinstance(given, str) and "=" in given:
        return pairs(given.split(","), "PART=NUMBER")
    return cast("Mapping[str, object]", given) if isinstance(given, Mapping) else None


def cost_reader(model: type[Commission] | type[Slippage]) -> BeforeValidator:
    """Lets a field take a rate or the parts of `model`, besides the model or a function."""
    known = [each.name for each in fields(model)]

    def read(given: object) -> object:
        if isinstance(given, model) or callable(given):
            return given
        if (parts := cost_parts(given)) is None:
            return {"rate": given}
        for name in parts.keys() - known:
            raise SettingError(unknown(f"part of {model.__name__}", name, known))
        return dict(parts)

    return BeforeValidator(read)


def PercentageCommission(rate: float) -> Commission:
    """A share of each trade's value: 0.001 is 0.1%."""
    return Commission(rate=rate)


def PerShareCommission(amount: float) -> Commission:
    """A fee for each share that is traded."""
    return Commission(per_share=amount)


def FixedCommission(amount: float) -> Commission:
    """The same fee for each trade."""
    return Commission(fixed=amount)


def MinimumCommission(amount: float) -> Commission:
    """The least that a trade costs. Add it to another commission."""
    return Commission(minimum=amount)


def SalesTax(rate: float) -> Commission:
    """A share of the value of each sale."""
    return Commission(sales_tax=rate)


def FixedSlippage(rate: float) -> Slippage:
    """Each fill's price is worse by this share: 0.0005 is 0.05%."""
    return Slippage(rate=rate)


def VolumeSlippage(impact: float = 0.1, rate: float = 0.0) -> Slippage:
    """Slippage that grows with the square of a trade's share of the bar's volume."""
    return Slippage(rate=rate, impact=impact)
