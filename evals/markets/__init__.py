"""Markets of agents, as runs in the store."""

from .results import MarketRun
from .running import dry_run_market, market

__all__ = ["MarketRun", "dry_run_market", "market"]
