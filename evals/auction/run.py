"""Running a market of agents and storing it."""

from typing import Unpack

from ...agents.models import Usage
from ..runs.attempt import Attempt, RunStopped, writing
from ..runs.journal import FileJournal
from ..runs.keywords import MaxCost, StoreLike
from ..runs.progress import OnProgress
from ..runs.result import Run, summed
from ..runs.run import Estimate, as_budget, checked_name
from ..runs.run_id import repeat_id
from ..store import Store
from .execution import AuctionExecution
from .plan import MarketKeywords, MarketSource, plan_auction
from .result import MarketRun


def market(
    source: MarketSource | None = None,
    *,
    max_cost: MaxCost = None,
    store: StoreLike = "runs",
    progress: OnProgress | None = None,
    **keys: Unpack[MarketKeywords],
) -> MarketRun:
    """Let agents trade with each other, and store it all. The same call resumes it.

    `source` is a YAML file, a mapping of its keys or a preset's name, and `keys` replace its keys.
    Each of `repeats` is a run, and all share `max_cost`. The result is the first of them, unless
    a later one was interrupted; its `repeats` and `spread` cover them all.
    """
    plans, name = plan_auction(source, keys)
    name, budget, experiment = checked_name(name), as_budget(max_cost), plans[0].experiment()
    opened = store if isinstance(store, Store) else Store(store, create=True)
    held: list[MarketRun] = []

    def add(run: Run) -> MarketRun:
        # Later repeats are read back when wanted, so that a hundred need the memory of two.
        tables = None if held and run.status != "interrupted" else run.table
        held.append(MarketRun(run.record, opened, tables, run.usage))
        held[-1].repeats = held
        return held[-1]

    for plan in plans:
        run_id = repeat_id(experiment, plan.repeat)
        with writing(opened, run_id, progress):
            journal = FileJournal(opened, run_id)
            execution = AuctionExecution(plan, experiment, journal=journal, budget=budget)
            try:
                run = add(Attempt(execution, opened, name).run(progress))
            except RunStopped as stop:
                raise RunStopped(add(stop.run)) from None
        if run.status == "interrupted":
            return run
    opened.set_latest(held[0].run_id)
    return held[0]


def dry_run_market(
    source: MarketSource | None = None, *, store: StoreLike = "runs", **keys: Unpack[MarketKeywords]
) -> Estimate:
    """Estimate the calls, tokens and dollars of all repeats. It needs no key and stores nothing."""
    plans, _ = plan_auction(source, keys)
    experiment, decisions, used = plans[0].experiment(), 0, list[Usage]()
    for plan in plans:
        journal = FileJournal(store, repeat_id(experiment, plan.repeat))
        execution = AuctionExecution(plan, experiment, journal=journal, dry_run=True)
        execution.run()
        decisions += len(execution.simulation.turns)
        used.append(execution.usage)
    return Estimate.of(repeat_id(experiment, 0), decisions, summed(used))
