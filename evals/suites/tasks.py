"""One run of a suite: planned here, and carried out in any thread, process or machine."""

import importlib
import threading
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from ...agents.models import Budget, Interrupted
from ...graphs.agent_kinds import uses_model
from ...graphs.runtime.trader import GraphTrader
from ...sim import Settings, Simulation, TradetrialError
from ...sim.agent import as_agent
from ...sim.times import has_time_of_day
from ...sim.tracebacks import explain
from ..runs.attempt import RunStopped
from ..runs.plan import Plan
from ..runs.progress import OnProgress
from ..runs.result import Run
from ..runs.run import execute
from ..store import Store
from .cells import MOST_RUNS, too_many
from .entries import Cell, Member
from .lineup import Lineup, Way
from .outcomes import Outcome, observe
from .random_timing import shifts_for
from .recipes import Recipe

SPENT = "Its share of the budget is spent. Raise --max-cost and run the same command to resume."

_importing = threading.Lock()


@dataclass(frozen=True)
class Task:
    plan: Plan
    recipe: Recipe
    run_id: str
    asks: bool
    """Whether it has a model."""
    shifts: int
    seed: tuple[int, ...]

    def packed(self) -> "Task":
        """Without what came from a user's file, which the other process must load for itself."""
        return replace(self, plan=replace(self.plan, agent=None, rulebook=None))


def timing_seed(symbols: tuple[str, ...], repeat: int) -> tuple[int, ...]:
    return repeat, zlib.crc32(",".join(symbols).encode())


def plan_tasks(keys: Mapping[str, Any], lineup: Lineup, cells: list[Cell]) -> dict[Member, Task]:
    """An agent that asks no model gives the same result each time, so it runs once."""
    first, limit = keys.get("repeat", 0), keys.get("limit")
    repeats = range(first, first + keys.get("repeats", 1))
    asking = {entry for entry, way in lineup.ways.items() if uses_model(way.plan.agent)}
    each_cell = len(lineup.ways) + len(lineup.reworded) + len(asking) * (repeats.stop - first - 1)
    if (count := each_cell * len(cells)) > MOST_RUNS:
        raise too_many(f"{count:,} runs")
    pacing = asking or {entry for entry in lineup.ways if entry.role == "agent"}
    if limit:
        cells = [_limited(cell, [lineup.ways[each] for each in pacing], limit) for cell in cells]
    markets = len({cell.name for cell in cells})
    tasks: dict[Member, Task] = {}
    for cell in cells:
        for entry, way in lineup.ways.items():
            own = repeats if entry in asking else [0]
            runs: list[Any] = [(way, entry.role, repeat) for repeat in own]
            runs += (
                [(lineup.reworded[entry], "reworded", first)] if entry in lineup.reworded else []
            )
            settings = _within(way.plan.settings, cell, limit if entry in pacing else None)
            for used, role, repeat in runs:
                plan = replace(used.plan, market=cell.market, settings=settings, repeat=repeat)
                shifts = shifts_for(len(own) * markets) if role == "agent" else 0
                seed = timing_seed(cell.market.symbols, repeat)
                task = Task(plan, used.recipe, plan.run_id(), entry in asking, shifts, seed)
                tasks[Member(entry, cell, role, repeat, task.run_id)] = task
    return tasks


def _within(settings: Settings, cell: Cell, limit: int | None) -> Settings:
    return settings.model_copy(update={"start": cell.start, "end": cell.end, "limit": limit})


def _limited(cell: Cell, ways: list[Way], limit: int) -> Cell:
    """The cell up to where the first agent's decisions run out, so that all get the same bars."""
    last = cell.last
    for way in ways:
        simulation = Simulation(cell.market, _within(way.plan.settings, cell, limit))
        agent = way.plan.agent
        every = GraphTrader.every if uses_model(agent) else as_agent(agent).every
        last = min(last, pd.Timestamp(simulation.bar_data.times[simulation.schedule(every)[1]]))
    if last == cell.last:
        return cell
    end = last.isoformat() if has_time_of_day(cell.market.times) else last.date()
    return replace(cell, end=Settings.of(end=end).end, last=last)


class Share(Budget):
    """The part of a suite's budget that one run takes to another machine."""

    def exhausted(self) -> Interrupted:
        return Interrupted(SPENT)


def carry_out(
    task: Task, store: Store, budget: Budget | None = None, progress: OnProgress | None = None
) -> Outcome:
    """Execute the run unless the store has its result. No fault of the run's is raised."""
    plan, calls = task.plan, 0
    try:
        record = store.record(task.run_id)
        finished = record and record.status in ("ok", "failed") and not record.forward_from
        if record and finished and store.is_sound(record):
            run = Run(record, store)
        else:
            try:
                run = execute(plan, max_cost=budget, store=store, progress=progress)
            except RunStopped as stop:
                run = stop.run
            calls = run.usage.calls
        outcome = observe(run, plan.market, plan.settings, task.shifts, task.seed)
        return replace(outcome, calls_now=calls)
    except Exception as error:
        return faulted(error, task, store)


def faulted(error: Exception, task: Task, store: Store) -> Outcome:
    message = str(error if isinstance(error, TradetrialError) else explain(error, "The run"))
    try:
        record = store.record(task.run_id)
    except (TradetrialError, OSError):
        record = None
    return Outcome("error", message, cost_usd=record.cost_usd if record else 0.0)


def import_graphs() -> None:
    """Do this before threads start: one of them could meet another's half-imported LangGraph."""
    with _importing:
        importlib.import_module("...graphs.nodes", __package__)


def carry_out_packed(task: Task, folder: Path, dollars: float | None, graphs: bool) -> Outcome:
    """`graphs`: some run that this process may get has a model."""
    store = Store(folder, create=True)
    try:
        if graphs:
            import_graphs()
        agent, rulebook = task.recipe.build(store)
    except Exception as error:
        return faulted(error, task, store)
    task = replace(task, plan=replace(task.plan, agent=agent, rulebook=rulebook))
    return carry_out(task, store, None if dollars is None else Share(dollars))
