"""Reading prices and feeds from files, DataFrames and Yahoo, and making up markets."""

from .loading import Source, load, yahoo
from .options import ReadOptions
from .report import Report, examine
from .samples import sample
from .synthesis import synthetic

__all__ = ["ReadOptions", "Report", "Source", "examine", "load", "sample", "synthetic", "yahoo"]
