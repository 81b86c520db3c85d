"""Searching for a better prompt by trading reward, and testing the winner once."""

from .periods import Period
from .search import Optimization, optimize

__all__ = ["Optimization", "Period", "optimize"]
