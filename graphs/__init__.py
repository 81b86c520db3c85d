"""Agent designs as LangGraph graphs. The stock nodes are in `tradetrial.graphs.nodes`."""

from .context import Context
from .designs.commander import commander
from .designs.debate import debate
from .designs.hybrid import hybrid, llm
from .designs.tuner import tuner
from .preview import preview
from .registry import build_agent
from .runtime.prepare import prepare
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
