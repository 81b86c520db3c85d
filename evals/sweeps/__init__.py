"""One rule strategy over a grid of parameters."""

from .grid import MOST_SETS
from .result import Sweep
from .sweep import sweep

__all__ = ["MOST_SETS", "Sweep", "sweep"]
