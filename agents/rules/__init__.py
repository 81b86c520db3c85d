"""The rules that a rulebook is made of, and what a rule of your own needs."""

from .entry_vetoes import (
    AllowedSymbols,
    CoolDown,
    IndicatorVeto,
    LongOnly,
    MinConfidence,
    MinHolding,
)
from .halts import DailyLossHalt, DrawdownHalt
from .protocols import BarRule, DescribedRule, OrderRule, PriceQuotingRule, Rule, StopRule
from .ruling import PASS, Ruling, halt, tune, veto
from .size_limits import (
    CashReserve,
    MaxGross,
    MaxOrder,
    MaxTurnover,
    MaxWeight,
    NoLeverage,
    VolatilitySizing,
)
from .stops import StopLoss, TakeProfit
from .view import RuleView

_BUILT_IN = (
    *(MaxWeight, MaxOrder, MaxGross, NoLeverage, CashReserve, MaxTurnover, VolatilitySizing),
    *(StopLoss, TakeProfit, DrawdownHalt, DailyLossHalt),
    *(LongOnly, AllowedSymbols, MinConfidence, CoolDown, MinHolding, IndicatorVeto),
)
RULES: dict[str, type[Rule]] = {rule.__name__: rule for rule in _BUILT_IN}
"""The built-in rules by name."""

__all__ = [
    "PASS",
    "RULES",
    "AllowedSymbols",
    "BarRule",
    "CashReserve",
    "CoolDown",
    "DailyLossHalt",
    "DescribedRule",
    "DrawdownHalt",
    "IndicatorVeto",
    "LongOnly",
    "MaxGross",
    "MaxOrder",
    "MaxTurnover",
    "MaxWeight",
    "MinConfidence",
    "MinHolding",
    "NoLeverage",
    "OrderRule",
    "PriceQuotingRule",
    "Rule",
    "RuleView",
    "Ruling",
    "StopLoss",
    "StopRule",
    "TakeProfit",
    "VolatilitySizing",
    "halt",
    "tune",
    "veto",
]
