"""Reading prices and feeds from files, DataFrames and Yahoo, and making up markets."""

from .loader import Source, load, yahoo
from .options import ReadOptions
from .report import Report, examine
from .samples import sample
from .synthetic_markets import synthetic

__all__ = ["ReadOptions", "Report", "Source", "examine", "load", "sample", "synthetic", "yahoo"]
