"""Cost models. Commissions add up with `+`; a function of your own works in their place."""

from collections.abc import Callable
from dataclasses import astuple, fields
from typing import Annotated, Any, cast

from pydantic import Field, ValidationError, model_validator
from pydantic.dataclasses import dataclass
from pydantic_core import ArgsKwargs

from .errors import SettingError, unknown

Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Rate = Annotated[float, Field(ge=0, lt=1)]

CommissionFunction = Callable[[float, float], float]
"""`(shares, price) -> fee`. Shares are negative for a sale. A larger trade must not cost less."""

SlippageFunction = Callable[[float, float, float], float]
"""`(shares, price, the bar's volume) -> fraction` by which the price moves against the trader."""


class _Cost:
    @model_validator(mode="wrap")
    @classmethod
    def _in_one_line(cls, given: Any, check: Callable[[Any], Any]) -> Any:
        try:
            return check(given)
        except ValidationError as error:
            if not isinstance(given, ArgsKwargs):
                raise  # A setting's value, which may yet prove to be a function.
            fault = error.errors()[0]
            part = "".join(f"{each}: " for each in fault["loc"] if isinstance(each, str))
            names = [each.name for each in fields(cast(Any, cls))]
            if fault["type"] == "unexpected_keyword_argument":
                raise SettingError(
                    unknown(f"part of {cls.__name__}", fault["loc"][0], names)
                ) from None
            raise SettingError(
                f"Bad value {fault['input']!r:.60} for {cls.__name__.lower()}: "
                f"{part}{fault['msg'].lower()} (0.001 means 0.1%)."
            ) from None


@dataclass(frozen=True, config={"extra": "forbid"})
class Commission(_Cost):
    """fee = max(minimum, rate * value + per_share * shares + fixed) + sales_tax * value sold"""

    rate: Rate = 0.0
    per_share: Amount = 0.0
    fixed: Amount = 0.0
    minimum: Amount = 0.0
    sales_tax: Rate = 0.0

    def __add__(self, other: "Commission") -> "Commission":
        return Commission(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))


@dataclass(frozen=True, config={"extra": "forbid"})
class Slippage(_Cost):
    """slippage = rate + impact * min(1, shares / the bar's volume) ** 2"""

    rate: Rate = 0.0
    impact: Annotated[float, Field(ge=0, le=0.5)] = 0.0


def PercentageCommission(rate: float) -> Commission:
    return Commission(rate=rate)


def PerShareCommission(amount: float) -> Commission:
    return Commission(per_share=amount)


def FixedCommission(amount: float) -> Commission:
    return Commission(fixed=amount)


def MinimumCommission(amount: float) -> Commission:
    return Commission(minimum=amount)


def SalesTax(rate: float) -> Commission:
    return Commission(sales_tax=rate)


def FixedSlippage(rate: float) -> Slippage:
    return Slippage(rate=rate)


def VolumeSlippage(impact: float = 0.1, rate: float = 0.0) -> Slippage:
    return Slippage(rate=rate, impact=impact)
