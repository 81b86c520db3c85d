"""The demo: a model behind the gate against two rules, on the same prices with the same cash."""

from typing import Any

from ...agents import Memory
from ...graphs import hybrid
from ...sim.data import sample
from ..runs.result import Run
from ..runs.run import run

SYMBOL, YEAR = "AAPL", "2012"


def demo(model: Any = "local", **options: Any) -> list[Run]:
    """Run `hybrid`, `sma_cross` and `buy_and_hold` on a year of sample prices. See `run`."""
    prices, options = sample(SYMBOL), {"start": YEAR, "end": YEAR, **options}
    # Two cores read about 120 tokens a second, so the model is asked seldom, and briefly.
    agent = hybrid(memory=Memory(reflect_every=6, recall=1, lessons=2))
    paced: dict[str, Any] = {"every": 15, **options}
    first = run(agent, prices, model=model, **paced)
    rules = ("sma_cross", "buy_and_hold")
    return [first, *(run(rule, prices, model=model, **options) for rule in rules)]
