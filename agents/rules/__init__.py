"""The rules that a rulebook is made of, and what a rule of your own needs."""

from typing import Any

from .filters import AllowedSymbols, CoolDown, IndicatorVeto, LongOnly, MinConfidence, MinHolding
from .halts import DailyLossHalt, DrawdownHalt
from .ruling import PASS, Rule, Ruling, halt, tune, veto
from .sizes import (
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
RULES: dict[str, type[Any]] = {rule.__name__: rule for rule in _BUILT_IN}

__all__ = [
    "PASS",
    "RULES",
    "AllowedSymbols",
    "CashReserve",
    "CoolDown",
    "DailyLossHalt",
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
    "Rule",
    "RuleView",
    "Ruling",
    "StopLoss",
    "TakeProfit",
    "VolatilitySizing",
    "halt",
    "tune",
    "veto",
]
