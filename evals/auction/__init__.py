"""Markets of agents, as runs in the store."""

from .result import MarketRun
from .run import dry_run_market, market

__all__ = ["MarketRun", "dry_run_market", "market"]
