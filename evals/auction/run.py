"""Holding a market and keeping it."""

from typing import Any

from ...agents.models import Budget
from ..runs.execution import OnProgress
from ..runs.journal import FileJournal
from ..runs.result import Run, StoreLike, summed
from ..runs.run import Attempt, Estimate, RunStopped, as_budget, checked_name, holding
from ..store import Store
from ..whatifs.replay import require_same
from .execution import RESULTS, AuctionExecution
from .plan import AuctionPlan, plan_auction, repeat_id
from .result import MarketRun


def market(
    source: Any = None,
    *,
    max_cost: float | Budget | None = None,
    store: StoreLike = "runs",
    progress: OnProgress | None = None,
    **keys: Any,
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
        with holding(opened, run_id, progress):
            journal = FileJournal(opened, run_id)
            execution = AuctionExecution(plan, experiment, journal=journal, budget=budget)
            try:
                run = add(Attempt(execution, opened, opened.record(run_id), name).run(progress))
            except RunStopped as stop:
                raise RunStopped(add(stop.run)) from None
        if run.status == "interrupted":
            return run
    opened.set_latest(held[0].run_id)
    return held[0]


def dry_run_market(source: Any = None, *, store: StoreLike = "runs", **keys: Any) -> Estimate:
    """Estimate the calls, tokens and dollars of all repeats. It needs no key and stores nothing."""
    plans, _ = plan_auction(source, keys)
    experiment, decisions, used = plans[0].experiment(), 0, list[Any]()
    for plan in plans:
        journal = FileJournal(store, repeat_id(experiment, plan.repeat))
        execution = AuctionExecution(plan, experiment, journal=journal, dry_run=True)
        execution.run()
        decisions += len(execution.crowd.turns)
        used.append(execution.usage)
    total = summed(used)
    counts = total.calls, total.cached_calls, total.input_tokens, total.output_tokens
    return Estimate(repeat_id(experiment, 0), decisions, *counts, total.cost_usd)


def replay_market(run: Run, progress: OnProgress | None, **given: Any) -> MarketRun:
    """Hold a stored market again on its saved replies, and raise unless it comes out the same."""
    stored = MarketRun(run.record, run.store)
    plan = AuctionPlan.from_spec(stored.store.spec_to_execute(stored.run_id), **given)
    journal = FileJournal(stored.store, stored.run_id)
    execution = AuctionExecution(plan, stored.spec["experiment"], journal=journal, offline=True)
    execution.run(progress)
    for name in RESULTS:
        require_same(stored, name, stored.table(name), execution.table(name))
    record = execution.closing_record(stored.name)
    again = MarketRun(record, stored.store, execution.table, execution.usage)
    again.repeats = [again]
    return again
