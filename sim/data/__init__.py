"""Reading prices and feeds from files, DataFrames and Yahoo, and making up markets."""

from .loading import load
from .options import ReadOptions
from .samples import sample

__all__ = ["ReadOptions", "load", "sample"]
