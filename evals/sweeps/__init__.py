"""One rule strategy over a grid of parameters."""

from .grid import MOST_SETS
from .outcome import Sweep
from .sweeping import sweep

__all__ = ["MOST_SETS", "Sweep", "sweep"]
