"""The memorisation audit: does a model know this data, and does it trade better for a name?"""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from ...agents.models import Budget, Caller, Interrupted, Models, Usage
from ...agents.models.sources import resolve
from ...sim.bar_data import BarData
from ...sim.data import synthetic
from ...sim.errors import SettingError
from ...sim.market import Floats, Market
from ...sim.returns import equal_weight_returns
from ..runs.journal import FileJournal
from ..runs.keywords import StoreLike
from ..runs.plan import Plan, plan
from ..runs.progress import OnProgress, Progress
from ..runs.result import summed
from ..runs.run import as_budget, execute
from ..runs.run_id import as_run_id
from ..store import Store, StoreError
from ..store.views import SHARED_FOLDER
from . import quiz

QUESTIONS = 24
FALSE_ALARMS = 0.01
"""The chance that a model with no memory is flagged, over all the probes together."""
_LEAST_ANSWERS = 8


@dataclass(frozen=True)
class Probe:
    name: Literal["prices", "series", "text", "results"]
    asked: int
    answered: int
    score: float | None
    """For `prices`, a rank correlation; for `series` and `text`, the share that is right; for
    `results`, the yearly alpha that names and dates add."""
    chance: float
    p_value: float | None
    """None if there were too few answers to tell."""
    flagged: bool = False


@dataclass(frozen=True)
class Trial:
    """The agent's run on one version of the data."""

    data: Literal["named", "masked", "synthetic"]
    run_id: str
    status: str
    total_return: float | None
    sharpe: float | None
    alpha: float | None
    """Yearly, against the symbols of that same data in equal weights."""


@dataclass(frozen=True)
class Memorisation:
    model: str
    verdict: Literal["flagged", "cleared", "inconclusive"]
    """Inconclusive if the model gave too few prices for its recall to be tested."""
    probes: list[Probe]
    trials: list[Trial]
    model_calls: int
    """The replies that this call asked for. Saved ones are reused."""
    cost_usd: float | None

    @property
    def flagged(self) -> bool:
        return self.verdict == "flagged"


def memorisation(
    model: Any,
    data: Any,
    *,
    agent: Any = "llm",
    questions: int = QUESTIONS,
    compare: bool = True,
    max_cost: float | str | Budget | None = None,
    store: StoreLike = "runs",
    progress: OnProgress | None = None,
    **options: Any,
) -> Memorisation:
    """Examine a model on a market and span, which `data` and `options` give as for `run`.

    It is asked up to `questions` of each kind. With `compare`, `agent` also runs on it three times.
    """
    intended = plan(agent, data, model=model, **options)
    return examine(intended, None, questions, compare, max_cost, store, progress)


def examine(
    plan: Plan,
    model: Any,
    questions: int,
    compare: bool,
    max_cost: float | str | Budget | None,
    store: StoreLike,
    progress: OnProgress | None,
) -> Memorisation:
    if type(questions) is not int or not _LEAST_ANSWERS <= questions <= 1000:
        raise SettingError(f"Bad value {questions!r} for questions: give {_LEAST_ANSWERS} to 1000.")
    plan = replace(plan.stages()[-1], callbacks=())
    source = resolve(model) if model is not None else plan.source if plan.models() else None
    if source is None:
        raise SettingError("There is no model to examine. Name one with --model.")
    plan = replace(plan, model=source)
    opened, budget = Store(store, create=True), as_budget(max_cost)
    bar_data = BarData(plan.market, plan.settings)
    quiz_id = as_run_id([dict(source.identity), bar_data.market])
    journal = FileJournal(opened.root / SHARED_FOLDER / "quizzes", quiz_id)
    models = Models(plan.model, journal=journal, budget=budget)
    probes = [
        _probe(name, asked, models, score, chance, progress)
        for name, asked, score, chance in _papers(plan, bar_data, questions)
        if asked
    ]
    trials, usages = list[Trial](), [models.usage]
    if compare and plan.models() is not None:
        with _keeping_latest(opened):
            trials, results = _compare(plan, budget, opened, progress, usages)
        probes.append(results)
    level = FALSE_ALARMS / max(1, sum(each.p_value is not None for each in probes))
    probes = [replace(p, flagged=p.p_value is not None and p.p_value <= level) for p in probes]
    tested = any(each.name == "prices" and each.p_value is not None for each in probes)
    verdict = (
        "flagged" if any(p.flagged for p in probes) else "cleared" if tested else "inconclusive"
    )
    used = summed(usages)
    return Memorisation(source.label, verdict, probes, trials, used.calls, used.cost_usd)


Score = Callable[[Sequence[tuple[quiz.Question, Any]]], tuple[float, float]]


def _papers(
    plan: Plan, bar_data: BarData, count: int
) -> list[tuple[Any, list[quiz.Question], Score, float]]:
    guessing = 1 / len(quiz.LETTERS)
    return [
        ("prices", quiz.prices(bar_data, count), quiz.recall, 0.0),
        ("series", quiz.series(bar_data, count), quiz.recognition, guessing),
        ("text", quiz.texts(bar_data, plan.aliases, count), quiz.recognition, guessing),
    ]


def _probe(
    name: Any,
    questions: list[quiz.Question],
    models: Models,
    score: Score,
    chance: float,
    progress: OnProgress | None,
) -> Probe:
    model, state = models.role("quiz"), Progress("", name, 0, len(questions), models.usage)

    def ask(question: quiz.Question) -> Any:
        return quiz.read(question, model.ask(question.request, Caller(question.time, 0, name, 0)))

    answered: list[tuple[quiz.Question, Any]] = []
    pool = ThreadPoolExecutor(models.concurrency().limit)
    try:
        for question, answer in zip(questions, pool.map(ask, questions), strict=True):
            answered += [] if answer is None else [(question, answer)]
            state.done += 1
            if progress:
                progress(state)
    finally:
        pool.shutdown(cancel_futures=True)
    enough = len(answered) >= max(_LEAST_ANSWERS, len(questions) / 2)
    value, p_value = score(answered) if enough else (None, None)
    return Probe(name, len(questions), len(answered), value, chance, p_value)


@contextmanager
def _keeping_latest(store: Store) -> Generator[None]:
    """The next command must find the user's own run, and not one on made-up prices."""
    try:
        latest = store.find("latest")
    except StoreError:
        latest = None
    try:
        yield
    finally:
        if latest:
            store.set_latest(latest.run_id)


def _compare(
    plan: Plan,
    budget: Budget | None,
    store: Store,
    progress: OnProgress | None,
    usages: list[Usage],
) -> tuple[list[Trial], Probe]:
    versions: dict[Any, Plan] = {
        "named": replace(plan, mask=False),
        "masked": replace(plan, mask=True),
        "synthetic": replace(plan, mask=True, market=_made_up(plan)),
    }
    trials, gains, yearly = list[Trial](), dict[str, Floats](), 1.0
    for name, version in versions.items():
        title = None if store.record(version.run_id()) else f"memorisation audit: {name}"
        run = execute(version, name=title, max_cost=budget, store=store, progress=progress)
        usages.append(run.usage)
        if run.status == "interrupted":
            raise Interrupted(str(run.message))
        alpha, metrics = None, run.metrics
        if run.status == "ok" and len(run.equity) > 2:
            bar_data, equity = (
                BarData(version.market, version.settings),
                run.equity["equity"].to_numpy(),
            )
            market = equal_weight_returns(bar_data)[: len(equity) - 1]
            gains[name], yearly = (
                _beyond(equity[1:] / equity[:-1] - 1, market),
                bar_data.bars_a_year,
            )
            alpha = float(gains[name].mean() * yearly)
        trials.append(
            Trial(name, run.run_id, run.status, metrics.total_return, metrics.sharpe, alpha)
        )
    if not gains.keys() >= {"named", "masked"}:
        return trials, Probe("results", 2, len(gains.keys() - {"synthetic"}), None, 0.0, None)
    from scipy.stats import t

    added = gains["named"] - gains["masked"]
    error = float(added.std(ddof=1)) / len(added) ** 0.5
    p_value = float(t.sf(added.mean() / error, len(added) - 2)) if error > 1e-12 else 1.0
    return trials, Probe("results", 2, 2, float(added.mean() * yearly), 0.0, p_value)


def _beyond(returns: Floats, market: Floats) -> Floats:
    """What is left of returns without the part that a steady holding of the market explains."""
    centred = market - market.mean()
    beta = float(centred @ returns) / float(centred @ centred) if centred.any() else 0.0
    return returns - beta * market


def _made_up(plan: Plan) -> Market:
    """The market's own returns in a random order of blocks, on the same calendar."""
    real = BarData(plan.market, plan.settings).market
    made = synthetic("resampled", like=real, symbols=real.symbols, bars=len(real.times))
    bars = np.where(np.isnan(real.bars), np.nan, made.bars)
    actions: dict[str, Any] = {"dividends": None, "splits": None, "adjustments": None}
    return replace(real, bars=bars, source=made.source, benchmark=None, derivation=None, **actions)
