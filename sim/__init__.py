"""The simulator: market data, the view, orders, the broker, the backtest loop and metrics."""

from .agent import Agent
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
from .data import load, sample
from .errors import AgentError, DataError, SettingError, TradetrialError
from .indicators import Prices
from .market import Market
from .metrics import Metrics
from .proposals import Decision, Proposal, ProposedOrder
from .result import Result
from .settings import Settings
from .signals import Signals
from .view import View

__all__ = [
    "Agent",
    "AgentError",
    "Asset",
    "Commission",
    "DataError",
    "Decision",
    "FixedCommission",
    "FixedSlippage",
    "Market",
    "Metrics",
    "MinimumCommission",
    "PerShareCommission",
    "PercentageCommission",
    "Prices",
    "Proposal",
    "ProposedOrder",
    "Result",
    "SalesTax",
    "SettingError",
    "Settings",
    "Signals",
    "Simulation",
    "Slippage",
    "TradetrialError",
    "View",
    "VolumeSlippage",
    "backtest",
    "load",
    "sample",
]
