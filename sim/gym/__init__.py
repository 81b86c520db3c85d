"""A Gymnasium environment on the broker. Importing this registers `tradetrial/Trading-v0`."""

import gymnasium

from .actions import ContinuousAllocation, DefaultAction, SellHoldBuy, TieredAction, WeightedAction
from .env import TradingEnv
from .observers import DefaultObserver, IndicatorObserver, LogReturnsObserver, PositionObserver
from .rewards import (
    DefaultReward,
    DifferentialSharpe,
    DrawdownPenalty,
    EquityChange,
    HoldingPenalty,
)
from .rltrader import Environment
from .scene import Scene
from .schemes import ActionError, ActionScheme, ObserverScheme, Order, RewardScheme
from .vector import TradingVectorEnv

__all__ = [
    "ActionError",
    "ActionScheme",
    "ContinuousAllocation",
    "DefaultAction",
    "DefaultObserver",
    "DefaultReward",
    "DifferentialSharpe",
    "DrawdownPenalty",
    "Environment",
    "EquityChange",
    "HoldingPenalty",
    "IndicatorObserver",
    "LogReturnsObserver",
    "ObserverScheme",
    "Order",
    "PositionObserver",
    "RewardScheme",
    "Scene",
    "SellHoldBuy",
    "TieredAction",
    "TradingEnv",
    "TradingVectorEnv",
    "WeightedAction",
]

gymnasium.register(
    "tradetrial/Trading-v0",
    entry_point=f"{__name__}:TradingEnv",
    vector_entry_point=f"{__name__}:TradingVectorEnv",
)
