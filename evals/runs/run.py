"""Running an agent and keeping the result."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ...agents.models import Budget, Interrupted
from ...sim.errors import SettingError, TradetrialError
from ...sim.values import read_amount
from ..store import Record, Store, StoreError
from ..store.record import RESUME
from .execution import Execution, OnProgress, Progress
from .journal import FileJournal
from .plan import Plan, as_run_id, plan
from .result import Run, StoreLike

if TYPE_CHECKING:
    from ..auction.execution import AuctionExecution


class RunStopped(KeyboardInterrupt):
    """Ctrl-C, raised again once the part of the run that was done is stored."""

    def __init__(self, run: Run) -> None:
        super().__init__(f"Run {run.run_id} is interrupted. {RESUME}")
        self.run = run


def run(
    agent: Any,
    data: Any,
    *,
    name: str | None = None,
    max_cost: float | Budget | None = None,
    store: StoreLike = "runs",
    progress: OnProgress | None = None,
    **options: Any,
) -> Run:
    """Run `agent` on anything that `load` takes, and store it all. The same call resumes it.

    `options` are those of `plan`, such as `model`, `rulebook` and `repeat`, and the fields of
    `Settings`, `ModelSpec` and `ReadOptions`. After an outage or a spent budget the run comes back
    as `interrupted`; any other fault is raised, with the `run_id` and `store` of what was done.
    """
    return execute(
        plan(agent, data, **options), name=name, max_cost=max_cost, store=store, progress=progress
    )


def execute(
    plan: Plan,
    *,
    name: str | None = None,
    max_cost: float | Budget | None = None,
    store: StoreLike = "runs",
    progress: OnProgress | None = None,
) -> Run:
    """Carry a plan out and store it. Threads may share a market, a `Budget` and a `Store`."""
    name, budget = checked_name(name), as_budget(max_cost)
    run_id = plan.run_id()
    opened = store if isinstance(store, Store) else Store(store, create=True)
    while True:
        with holding(opened, run_id, progress):
            earlier = opened.record(run_id)
            if not (earlier and earlier.forward_from):
                journal = FileJournal(opened, run_id, plan.parent and plan.parent.run_id)
                execution = Execution(plan, run_id, journal=journal, budget=budget)
                return Attempt(execution, opened, earlier, name).run(progress)
        # `forward` has taken this id past the plan's end, and that record cannot be made again.
        run_id = as_run_id([run_id])


def checked_name(name: str | None) -> str | None:
    if name is not None and (name := name.strip()) in ("", "latest"):
        raise SettingError(f"A run cannot be named {name!r}.")
    return name


def as_budget(max_cost: float | str | Budget | None) -> Budget | None:
    if max_cost is None or isinstance(max_cost, Budget):
        return max_cost
    return Budget(read_amount("max_cost", max_cost))


def holding(store: Store, run_id: str, progress: OnProgress | None) -> AbstractContextManager[None]:
    """Be a run's only writer, and tell `progress` of a wait for another."""
    return store.writing(
        run_id, progress and (lambda: progress(Progress(run_id, "", waiting=True)))
    )


@dataclass
class Attempt:
    """One command's work on a run that earlier commands may have begun or finished."""

    execution: "Execution | AuctionExecution"
    store: Store
    earlier: Record | None
    name: str | None

    def __post_init__(self) -> None:
        self.name = self.name or (self.earlier and self.earlier.name)
        self._finished_before = bool(self.earlier and self.earlier.status in ("ok", "failed"))

    def run(self, progress: OnProgress | None) -> Run:
        execution = self.execution
        opening = execution.opening_record(self.name)
        # A rule run has no reply to lose and none to follow, so it writes nothing until it ends.
        announced = execution.models is not None and not self._finished_before
        try:
            if announced:
                self._keep(opening)
                self.store.update(opening)
                self.store.set_latest(opening.run_id)
            execution.run(progress)
        except Interrupted as error:
            return self._close(str(error))
        except KeyboardInterrupt:
            raise RunStopped(self._close(f"It was stopped from outside. {RESUME}")) from None
        except Exception as error:
            if execution.consulted:
                self._close(str(error) if isinstance(error, TradetrialError) else repr(error))
                if not self._finished_before:
                    error.add_note(f"Run {opening.run_id} is stored as interrupted.")
                    vars(error).update(run_id=opening.run_id, store=self.store.folder)
            elif announced and self.earlier:
                self.store.update(self.earlier)
            elif announced:
                self.store.discard(opening, keep_replies=True)
            raise
        return self._close()

    def _close(self, interruption: str | None = None) -> Run:
        execution = self.execution
        record = execution.closing_record(self.name, interruption)
        try:
            if not (interruption and self._finished_before):
                self._save(record)
        except (OSError, StoreError) as error:
            cause = str(getattr(error, "strerror", None) or error).rstrip(".")
            failure = f"Cannot write to {self.store.folder}: {cause}. Put that right. {RESUME}"
            record = execution.closing_record(self.name, interruption or failure)
        return Run(record, self.store, execution.table, execution.usage, execution.plan)

    def _save(self, record: Record) -> None:
        earlier = self.earlier
        self._keep(record)
        same = earlier and self._finished_before and earlier.result == record.result
        if not (earlier and same and self.store.is_sound(earlier)):
            self.store.save(record, self.execution.tables())
        elif record.model_copy(update={"stored_at": earlier.stored_at}) != earlier:
            self.store.update(record)
        self.store.set_latest(record.run_id)

    def _keep(self, record: Record) -> None:
        self.execution.keep(self.store, record)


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


def dry_run(agent: Any, data: Any, *, store: StoreLike = "runs", **options: Any) -> Estimate:
    """Estimate a run's calls, tokens and dollars. It needs no key, and stores nothing."""
    intended = plan(agent, data, **options)
    run_id = intended.run_id()
    execution = Execution(intended, run_id, journal=FileJournal(store, run_id), dry_run=True)
    execution.run()
    usage, decisions = execution.usage, execution.result.metrics.decisions
    return Estimate(
        run_id,
        decisions,
        usage.calls,
        usage.cached_calls,
        usage.input_tokens,
        usage.output_tokens,
        usage.cost_usd,
    )
