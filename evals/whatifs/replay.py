"""Executing a stored run again, from the store alone."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Unpack, cast

import pandas as pd

from ...agents.risk.rulebook import RulebookLike
from ...graphs.agent_kinds import AgentLike
from ...graphs.runtime.saved_proposals import SavedProposals
from ...sim.errors import TradetrialError
from ..auction.execution import AuctionExecution
from ..auction.plan import AuctionPlan, AuctionSpec
from ..runs.backtest import BacktestExecution
from ..runs.execution import Execution
from ..runs.journal import FileJournal
from ..runs.keywords import OwnCosts, StoreLike
from ..runs.lookup import open_run
from ..runs.plan import Plan
from ..runs.progress import OnProgress
from ..runs.result import Run
from ..store.parquet import encodable
from .table_comparison import first_difference


class ReplayError(TradetrialError):
    """A run cannot be replayed, or came out differently."""


class ReplayKeywords(OwnCosts, total=False):
    """A stored run's Python objects. For a market of agents, each may be a mapping by team."""

    agent: "AgentLike | Mapping[str, AgentLike] | None"
    rulebook: RulebookLike | None


def replay(
    run: str | Run = "latest",
    *,
    store: StoreLike = "runs",
    progress: OnProgress | None = None,
    **given: Unpack[ReplayKeywords],
) -> Run:
    """Execute a run from its saved data and replies, and raise unless every table is the same.

    It needs no network, key or data file, and it changes nothing. What the store cannot keep is
    passed again: your own `agent`, `rulebook`, `commission` or `slippage`.
    """
    found = open_run(run, store=store)
    stored = open_run(found.run_id, store=found.store)
    require_finished(stored)
    if stored.record.kind == "auction":
        execution = _offline_auction(stored, given)
    else:
        execution = offline_backtest(stored, stored.plan_with(given))
    reproduce(stored, execution, progress)
    record = execution.closing_record(stored.name)
    record = record.model_copy(update={"forward_from": stored.record.forward_from})
    return execution.as_run(record, stored.store)


def offline_backtest(stored: Run, plan: Plan) -> BacktestExecution:
    """An execution of `plan` that has the run's saved replies, and may ask for no others."""
    journal = FileJournal(stored.store, stored.run_id)
    return BacktestExecution(plan, stored.run_id, journal=journal, offline=True)


def _offline_auction(stored: Run, given: Mapping[str, object]) -> AuctionExecution:
    spec = cast(AuctionSpec, stored.store.spec_to_execute(stored.run_id))
    plan, journal = AuctionPlan.from_spec(spec, given), FileJournal(stored.store, stored.run_id)
    return AuctionExecution(plan, stored.spec["experiment"], journal=journal, offline=True)


def reproduce(stored: Run, execution: Execution[Run], progress: OnProgress | None = None) -> None:
    """Run `execution`, and raise unless it gives the stored run's tables."""
    execution.run(progress)
    for name in execution.result_tables:
        require_same(stored, name, stored.table(name), execution.table(name))


def require_finished(run: Run) -> None:
    """Refuse a run that is still running or was interrupted."""
    if run.status not in ("ok", "failed"):
        raise ReplayError(
            f"Run {run.run_id} is {run.status}, so there is no result to work from. "
            "Finish it with the command that started it."
        )


def require_same(stored: Run, name: str, old: pd.DataFrame, new: pd.DataFrame) -> None:
    """Raise unless two versions of the run's table `name` agree, in all that was stored."""
    kept = old.columns.intersection(stored.store.stored_columns(stored.run_id, name))
    if len(kept) and (difference := first_difference(encodable(old[kept]), encodable(new))):
        raise ReplayError(
            f"Run {stored.run_id} came out differently in {name}: {difference}. Its agent or "
            "tradetrial has changed since, or the agent depends on something outside the run."
        )


def finished_plan(run: Run, given: Mapping[str, object]) -> Plan:
    """A finished run's plan, with the `given` Python objects or those that this process used."""
    run.require_backtest()
    require_finished(run)
    live, given = run.executed, {key: each for key, each in given.items() if each is not None}
    if live is None:
        return run.plan_with(given)
    if not given:
        return live
    held: dict[str, object] = {}
    if not live.fork_points and not isinstance(live.agent, SavedProposals):
        held = {"agent": live.agent, "rulebook": live.rulebook}
        held |= {key: value for key, value in live.settings if callable(value)}
    return replace(run.plan_with(held | given), model=live.model, roles=live.roles)
