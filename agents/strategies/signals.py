"""The built-in strategies that are written as arrays."""

from typing import Annotated

from pydantic import Field

from ...sim import Prices, Signals
from ..parts import Fraction, part

Period = Annotated[int, Field(ge=2, le=1000)]


@part
class sma_cross:
    """When flat and the fast average is above the slow one, buy with `fraction` of the cash.
    When long and it is below, sell all."""

    fast: Period = 10
    slow: Period = 30
    fraction: Fraction = 0.5

    def signals(self, prices: Prices) -> Signals:
        fast, slow = prices.sma(self.fast), prices.sma(self.slow)
        return Signals(
            fast > slow,
            fast < slow,
            cash_fraction=self.fraction,
            why_enter="the fast average is above the slow one",
            why_exit="the fast average is below the slow one",
        )


@part
class buy_and_hold:
    """Spread all the cash equally over the symbols, and never sell."""

    def signals(self, prices: Prices) -> Signals:
        return Signals(True, weight=1 / prices.symbols, why_enter="it is not held yet")
