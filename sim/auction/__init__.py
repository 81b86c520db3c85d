"""A market in which the traders set the price: one call auction a round, in whole cents."""

from .clearing import Orders, clear
from .exchange import Exchange, Floor, Post, Round
from .measures import Crash, Measures, crashes, measure
from .terms import PRESETS, Event, Terms

__all__ = [
    "PRESETS",
    "Crash",
    "Event",
    "Exchange",
    "Floor",
    "Measures",
    "Orders",
    "Post",
    "Round",
    "Terms",
    "clear",
    "crashes",
    "measure",
]
