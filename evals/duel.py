"""The demo: a model behind the gate against two rules, on the same prices with the same cash."""

from typing import Any

from ..agents import Memory
from ..graphs import hybrid
from ..sim.data import sample
from .results import Run
from .running import run

SYMBOL, YEAR = "AAPL", "2012"


def demo(model: Any = "local", **options: Any) -> list[Run]:
    """Run `hybrid`, `sma_cross` and `buy_and_hold` on a year of sample prices. See `run`."""
    prices, options = sample(SYMBOL), {"start": YEAR, "end": YEAR, **options}
    # A processor reads a prompt slowly, and each recalled decision lengthens it by a sixth.
    agents = (hybrid(memory=Memory(recall=1, lessons=2)), "sma_cross", "buy_and_hold")
    return [run(agent, prices, model=model, **options) for agent in agents]
