"""Agent designs as LangGraph graphs. The stock nodes are in `tradetrial.graphs.nodes`."""

from .catalog import build_agent
from .context import Context
from .debating import debate
from .designs import commander, hybrid, llm, tuner
from .preparing import prepare
from .previewing import preview
from .state import TradingState

__all__ = [
    "Context",
    "TradingState",
    "build_agent",
    "commander",
    "debate",
    "hybrid",
    "llm",
    "prepare",
    "preview",
    "tuner",
]
