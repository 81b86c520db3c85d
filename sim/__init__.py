"""The simulator: market data, the view, orders, the broker, the backtest loop and metrics."""

import importlib
from typing import TYPE_CHECKING

from .agent import Agent, AgentCode, as_agent
from .asset import Asset
from .backtest import Simulation, backtest
from .costs import (
    Commission,
    FixedCommission,
    FixedSlippage,
    MinimumCommission,
    PercentageCommission,
    PerShareCommission,
    SalesTax,
    Slippage,
    VolumeSlippage,
)
from .data import ReadOptions, examine, load, sample, synthetic, yahoo
from .errors import AgentError, DataError, SettingError, TradetrialError
from .indicators import Prices
from .market import Market
from .metrics import Metrics
from .proposals import Decision, Proposal, ProposedOrder
from .result import Result
from .settings import Settings
from .signals import Signals
from .view import View

if TYPE_CHECKING:
    from .gym import (
        ActionError,
        ActionScheme,
        ContinuousAllocation,
        DefaultAction,
        DefaultObserver,
        DefaultReward,
        DifferentialSharpe,
        DrawdownPenalty,
        Environment,
        EquityChange,
        HoldingPenalty,
        IndicatorObserver,
        LogReturnsObserver,
        ObserverScheme,
        Order,
        PositionObserver,
        RewardScheme,
        Scene,
        SellHoldBuy,
        TieredAction,
        TradingEnv,
        TradingVectorEnv,
        WeightedAction,
    )

__all__ = [
    "ActionError",
    "ActionScheme",
    "Agent",
    "AgentCode",
    "AgentError",
    "Asset",
    "Commission",
    "ContinuousAllocation",
    "DataError",
    "Decision",
    "DefaultAction",
    "DefaultObserver",
    "DefaultReward",
    "DifferentialSharpe",
    "DrawdownPenalty",
    "Environment",
    "EquityChange",
    "FixedCommission",
    "FixedSlippage",
    "HoldingPenalty",
    "IndicatorObserver",
    "LogReturnsObserver",
    "Market",
    "Metrics",
    "MinimumCommission",
    "ObserverScheme",
    "Order",
    "PerShareCommission",
    "PercentageCommission",
    "PositionObserver",
    "Prices",
    "Proposal",
    "ProposedOrder",
    "ReadOptions",
    "Result",
    "RewardScheme",
    "SalesTax",
    "Scene",
    "SellHoldBuy",
    "SettingError",
    "Settings",
    "Signals",
    "Simulation",
    "Slippage",
    "TieredAction",
    "TradetrialError",
    "TradingEnv",
    "TradingVectorEnv",
    "View",
    "VolumeSlippage",
    "WeightedAction",
    "as_agent",
    "backtest",
    "examine",
    "load",
    "sample",
    "synthetic",
    "yahoo",
]


def __getattr__(name: str) -> object:
    # The environment's names are imported on first use, so that a run does not load gymnasium.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(".gym", __name__), name)
