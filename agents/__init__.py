"""The parts that agents are made of: strategies, the analyst, memory, rules and models."""

from . import rules, triggers
from .analyst import Analyst
from .memory import Memory
from .models import ModelSpec, ScriptedModel
from .parts import part
from .policy import Policy
from .rulebook import Rulebook, load_rulebook
from .speakers import Speaker
from .steering import Bound
from .strategies import (
    breakout,
    buy_and_hold,
    cash,
    dip,
    grid,
    random,
    rebalance,
    rsi_reversion,
    sma_cross,
)

__all__ = [
    "Analyst",
    "Bound",
    "Memory",
    "ModelSpec",
    "Policy",
    "Rulebook",
    "ScriptedModel",
    "Speaker",
    "breakout",
    "buy_and_hold",
    "cash",
    "dip",
    "grid",
    "load_rulebook",
    "part",
    "random",
    "rebalance",
    "rsi_reversion",
    "rules",
    "sma_cross",
    "triggers",
]
