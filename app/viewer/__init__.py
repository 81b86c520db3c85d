"""The viewer: a local app over a store, and the same pages as one HTML file."""

from .reports import report
from .server import Viewer, view

__all__ = ["Viewer", "report", "view"]
