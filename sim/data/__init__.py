"""Reading prices and feeds from files, DataFrames and Yahoo, and making up markets."""

from .loader import DataSource, load, yahoo
from .options import ReadKeywords, ReadOptions
from .rates import RiskFreeSource
from .report import Report, examine
from .samples import sample
from .synthetic_markets import synthetic

__all__ = [
    "DataSource",
    "ReadKeywords",
    "ReadOptions",
    "Report",
    "RiskFreeSource",
    "examine",
    "load",
    "sample",
    "synthetic",
    "yahoo",
]
