"""The demo: a model behind the gate against two rules, on the same prices with the same cash."""

from collections.abc import Mapping
from typing import Unpack

from ...agents import Memory
from ...agents.models import Budget
from ...agents.models.sources import ModelLike
from ...agents.models.spec import ModelKeywords
from ...graphs import hybrid
from ...sim.data import sample
from ...sim.settings import SettingsKeywords
from ..runs.execution import OnProgress
from ..runs.keywords import StoreLike
from ..runs.result import Run
from ..runs.run import run

SYMBOL, YEAR = "AAPL", "2012"


class DemoKeywords(SettingsKeywords, ModelKeywords, total=False):
    """The keyword arguments of `run` that the demo passes on to each of its runs."""

    roles: Mapping[str, ModelLike] | None
    mask: bool
    repeat: int | str
    max_cost: float | str | Budget | None
    store: StoreLike
    progress: OnProgress | None


def demo(model: ModelLike = "local", **options: Unpack[DemoKeywords]) -> list[Run]:
    """Run `hybrid`, `sma_cross` and `buy_and_hold` on a year of sample prices, in that order."""
    prices = sample(SYMBOL)
    shared: DemoKeywords = {"start": YEAR, "end": YEAR, **options}
    # Two cores read about 120 tokens a second, so the model is asked seldom, and briefly.
    agent = hybrid(memory=Memory(reflect_every=6, recall=1, lessons=2))
    paced: DemoKeywords = {"every": 15, **shared}
    first = run(agent, prices, model=model, **paced)
    rules = ("sma_cross", "buy_and_hold")
    return [first, *(run(rule, prices, model=model, **shared) for rule in rules)]
