"""Running an agent and storing the result, or only estimating what that would cost."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self, Unpack

from ...agents.models import Budget, Usage
from ...graphs.agent_kinds import AgentLike
from ...sim.data import DataSource
from ...sim.errors import SettingError
from ...sim.values import read_amount
from ..store import Store
from .attempt import Attempt, writing
from .backtest import BacktestExecution
from .journal import FileJournal
from .keywords import MaxCost, PlanKeywords, StoreLike
from .plan import Plan, plan
from .progress import OnProgress
from .result import Run
from .run_id import as_run_id
from .swapped_weights import id_for_loaded_weights


def run(
    agent: AgentLike,
    data: DataSource,
    *,
    name: str | None = None,
    max_cost: MaxCost = None,
    store: StoreLike = "runs",
    progress: OnProgress | None = None,
    **options: Unpack[PlanKeywords],
) -> Run:
    """Run `agent` on anything that `load` takes, and store it all. The same call resumes it.

    `options` say what is run: the `model`, the `rulebook`, the simulator's settings and so on.
    After an outage or a spent budget the run comes back as `interrupted`. Any other fault is
    raised, with the `run_id` and `store` of what was done.
    """
    return execute(
        plan(agent, data, **options), name=name, max_cost=max_cost, store=store, progress=progress
    )


def execute(
    plan: Plan,
    *,
    name: str | None = None,
    max_cost: MaxCost = None,
    store: StoreLike = "runs",
    progress: OnProgress | None = None,
    started: Callable[[BacktestExecution], object] | None = None,
) -> Run:
    """Carry a plan out and store it. Threads may share a market, a `Budget` and a `Store`.

    `started` is given the execution, which after an exception tells what happened until then.
    """
    name, budget = checked_name(name), as_budget(max_cost)
    run_id = plan.run_id()
    opened = store if isinstance(store, Store) else Store(store, create=True)
    run_id = id_for_loaded_weights(plan, run_id, opened)
    while True:
        with writing(opened, run_id, progress):
            earlier = opened.record(run_id)
            if not (earlier and earlier.forward_from):
                journal = FileJournal(opened, run_id, plan.parent and plan.parent.run_id)
                execution = BacktestExecution(plan, run_id, journal=journal, budget=budget)
                if started:
                    started(execution)
                return Attempt(execution, opened, name).run(progress)
        # `forward` has taken this id past the plan's end, and that record cannot be made again.
        run_id = as_run_id([run_id])


def checked_name(name: str | None) -> str | None:
    """A run's name without spaces around it. `latest` is not one."""
    if name is not None and (name := name.strip()) in ("", "latest"):
        raise SettingError(f"A run cannot be named {name!r}.")
    return name


def as_budget(max_cost: MaxCost) -> Budget | None:
    """The cap that `max_cost` stands for."""
    if max_cost is None or isinstance(max_cost, Budget):
        return max_cost
    return Budget(read_amount("max_cost", max_cost))


@dataclass(frozen=True)
class Estimate:
    """What a run has still to ask. Tool calls, repairs and long reasoning would add to it."""

    run_id: str
    decisions: int
    model_calls: int
    cached_calls: int
    input_tokens: int
    output_tokens: int
    cost_usd: float | None

    @classmethod
    def of(cls, run_id: str, decisions: int, usage: Usage) -> Self:
        """The estimate that a dry run leaves in its `usage`."""
        tokens = usage.input_tokens, usage.output_tokens
        return cls(run_id, decisions, usage.calls, usage.cached_calls, *tokens, usage.cost_usd)


def dry_run(
    agent: AgentLike,
    data: DataSource,
    *,
    store: StoreLike = "runs",
    **options: Unpack[PlanKeywords],
) -> Estimate:
    """Estimate a run's calls, tokens and dollars. It needs no key, and stores nothing."""
    intended = plan(agent, data, **options)
    run_id = intended.run_id()
    execution = BacktestExecution(
        intended, run_id, journal=FileJournal(store, run_id), dry_run=True
    )
    execution.run()
    return Estimate.of(run_id, execution.result.metrics.decisions, execution.usage)
