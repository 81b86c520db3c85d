"""The demo: a model behind the gate against two rules, on the same prices with the same cash."""

from typing import Unpack

from ...agents import Memory
from ...graphs import hybrid
from ...graphs.agent_kinds import AgentLike
from ...sim.data import sample
from ..runs.keywords import MaxCost, PlanKeywords, StoreLike
from ..runs.progress import OnProgress
from ..runs.result import Run
from ..runs.run import run

SYMBOL, YEAR = "AAPL", "2012"


def demo(
    *,
    max_cost: MaxCost = None,
    store: StoreLike = "runs",
    progress: OnProgress | None = None,
    **options: Unpack[PlanKeywords],
) -> list[Run]:
    """Run `hybrid`, `sma_cross` and `buy_and_hold` on a year of sample prices, in that order.

    The arguments are those of `run`, and go to all three. The default `model` is `local`.
    """
    prices = sample(SYMBOL)
    shared: PlanKeywords = {"model": "local", "start": YEAR, "end": YEAR, **options}

    def run_one(agent: AgentLike, own: PlanKeywords) -> Run:
        return run(agent, prices, max_cost=max_cost, store=store, progress=progress, **own)

    # Two cores read about 120 tokens a second, so the model is asked seldom, and briefly.
    agent = hybrid(memory=Memory(reflect_every=6, recall=1, lessons=2))
    first = run_one(agent, {"every": 15, **shared})
    return [first, run_one("sma_cross", shared), run_one("buy_and_hold", shared)]
