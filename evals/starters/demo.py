"""The demo: a model behind the gate, judged against its controls as a suite would judge it."""

from collections.abc import Iterable
from typing import Unpack

from ...agents import Memory
from ...graphs import hybrid
from ...sim.data import sample
from ..runs.keywords import MaxCost, PlanKeywords, StoreLike
from ..runs.plan import plan
from ..runs.progress import OnProgress
from ..runs.result import Run
from ..runs.run import execute
from ..suites.compare import compare
from ..suites.controls import buy_and_hold, stand_ins
from ..suites.result import Evaluation

SYMBOL, YEAR = "AAPL", "2012"


class Demo(list[Run]):
    """The stored runs of `hybrid`, its stand-in `sma_cross` and `buy_and_hold`, in that order."""

    def __init__(self, runs: Iterable[Run], evaluation: Evaluation) -> None:
        super().__init__(runs)
        self.evaluation = evaluation
        """The verdict on `hybrid`, and the leaderboard with all its controls."""


def demo(
    *,
    max_cost: MaxCost = None,
    store: StoreLike = "runs",
    progress: OnProgress | None = None,
    **options: Unpack[PlanKeywords],
) -> Demo:
    """Run `hybrid` and its controls on a year of sample prices, and give a verdict.

    The arguments are those of `run`. The default `model` is `local`.
    """
    # Two cores read about 120 tokens a second, so the model is asked seldom, and briefly.
    agent = hybrid(memory=Memory(reflect_every=6, recall=1, lessons=2))
    keys: PlanKeywords = {"model": "local", "start": YEAR, "end": YEAR, "every": 15, **options}
    asked = plan(agent, sample(SYMBOL), **keys)
    runs = [
        execute(each, max_cost=max_cost, store=store, progress=progress)
        for each in (asked, stand_ins(asked)[0].plan, buy_and_hold(asked))
    ]
    return Demo(runs, compare(runs[0]))
