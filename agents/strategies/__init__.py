"""Rule strategies. Each is written once, for single runs, sweeps and graphs."""

from typing import Any

from .signals import buy_and_hold, sma_cross

STRATEGIES: dict[str, type[Any]] = {each.__name__: each for each in (sma_cross, buy_and_hold)}

__all__ = ["STRATEGIES", "buy_and_hold", "sma_cross"]
