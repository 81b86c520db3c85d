"""Paper trading: a stored run taken on over the bars that have closed since."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Unpack

import pandas as pd

from ...agents.models import Interrupted, ModelLike
from ...agents.risk.rulebook import RulebookLike
from ...graphs.agent_kinds import AgentLike
from ...graphs.runtime.saved_proposals import SavedProposals
from ...sim.data import DataSource, RiskFreeSource
from ...sim.data.feeds import FeedSources
from ...sim.data.options import ReadKeywords
from ...sim.errors import SettingError
from ...sim.kernel.records import REASONS, RUN_ENDED
from ...sim.proposals import PLACED_ORIGINS
from ...sim.settings import CommissionLike, SlippageLike
from ..runs.attempt import writing
from ..runs.backtest import BacktestExecution
from ..runs.earlier import list_forward_test
from ..runs.first_release import with_first_replies
from ..runs.journal import FileJournal
from ..runs.keywords import MaxCost, StoreLike
from ..runs.lookup import open_run
from ..runs.past import read_past
from ..runs.plan import Plan
from ..runs.progress import OnProgress
from ..runs.provenance import FIRST_VERSION
from ..runs.result import Run
from ..runs.run import as_budget
from ..store.record import utc_now
from ..store.schema import FORWARD
from .decision_times import keep_copy, new_times, stored_times
from .fork import with_own_model
from .live_score import LiveScore, live_score
from .new_bars import with_new_bars
from .replay import finished_plan, readable_tables


@dataclass(frozen=True)
class Forwarding:
    """What `forward` did: the run as it now stands, and the orders that are due."""

    run: Run
    new_bars: int
    orders: pd.DataFrame = field(repr=False)
    """The rows of `run.orders` that wait for the next open, or that filled at the last close."""
    live: LiveScore
    notes: tuple[str, ...] = ()
    """What waits, and what was assumed about stale, late or revised data."""


def forward(
    run: str | Run = "latest",
    data: "DataSource | None" = None,
    *,
    model: "ModelLike | None" = None,
    max_cost: MaxCost = None,
    store: StoreLike = "runs",
    progress: OnProgress | None = None,
    agent: "AgentLike | None" = None,
    rulebook: RulebookLike | None = None,
    commission: CommissionLike | None = None,
    slippage: SlippageLike | None = None,
    feeds: "FeedSources | None" = None,
    benchmark: "DataSource | None" = None,
    risk_free: "RiskFreeSource | None" = None,
    **reading: Unpack[ReadKeywords],
) -> Forwarding:
    """Take a run on to the last closed bar, under the same id. Calling it again does no harm.

    `data`, `feeds`, `benchmark`, `risk_free` and `reading` are as for `load`. By default the run's
    own files or Yahoo symbols are read again. `model`, `agent` and the rest pass what the store
    cannot keep.
    """
    found = open_run(run, store=store)
    with writing(found.store, found.run_id, progress):
        # Another process may have taken it on while this one waited.
        stored = open_run(found.run_id, store=found.store)
        stored.executed = found.executed
        given = {"rulebook": rulebook, "commission": commission, "slippage": slippage}
        planned = finished_plan(stored, {"agent": agent, **given})
        plan, started = _unbounded(planned, stored, model), utc_now()
        journal = FileJournal(stored.store, stored.run_id)
        past = read_past(
            stored.record, readable_tables(stored, planned), limited=bool(planned.settings.limit)
        ).with_journal(journal.entries())
        how = {"feeds": feeds, "benchmark": benchmark, "risk_free": risk_free, **reading}
        market, notes = with_new_bars(stored.market, data, how, started)
        plan = replace(plan, market=market)
        if past.provenance.version == FIRST_VERSION:
            past = with_first_replies(past, plan, journal)
        execution = BacktestExecution(
            plan, stored.run_id, past=past, journal=journal, budget=as_budget(max_cost)
        )
        try:
            execution.run(progress)
        except Interrupted as error:
            raise Interrupted(f"{error} The run stays as it was.") from None
        done = _save(stored, execution, journal, started)
    return Forwarding(
        done,
        len(done.equity) - past.bars,
        _due(done),
        live_score(execution.simulation.bar_data, done),
        notes,
    )


def _unbounded(plan: Plan, run: Run, model: "ModelLike | None") -> Plan:
    if isinstance(plan.agent, SavedProposals):
        raise SettingError(f"Run {run.run_id} has saved proposals, and no agent to make new ones.")
    if model is not None:
        plan = with_own_model(plan, model, "fork the run first")
    return replace(plan, settings=plan.settings.model_copy(update={"end": None, "limit": None}))


def _save(
    stored: Run, execution: BacktestExecution, journal: FileJournal, started: datetime
) -> Run:
    before = stored.record
    began = before.forward_from or before.last_bar
    record = execution.closing_record(stored.name).model_copy(update={"forward_from": began})
    marks = stored_times(stored)
    new = new_times(execution, journal, marks, began, (started, utc_now()))
    marks = pd.concat([marks, new], ignore_index=True).astype({"decision_id": int, "live": bool})
    if len(new) or record.last_bar != before.last_bar or not stored.store.is_sound(before):
        list_forward_test(stored.store, record)
        execution.save_inputs(stored.store, record)
        stored.store.save(record, execution.tables() | {FORWARD: marks})
        if before.market:
            stored.store.remove_unused_market(before.market)
    else:
        record = before
    if record.forward_from:
        keep_copy(stored, marks)

    def table(name: str) -> pd.DataFrame:
        return marks if name == FORWARD else execution.table(name)

    return Run(record, stored.store, table, execution.usage, execution.plan)


def _due(run: Run) -> pd.DataFrame:
    orders = run.orders[run.orders["origin"].isin(PLACED_ORIGINS)]
    today = (orders["time"] == run.record.last_bar) & (orders["filled"] > 0)
    moved = (orders["time"] == run.record.last_bar) & orders["action"].isin(["protect", "cancel"])
    waiting = orders["reason"] == REASONS[RUN_ENDED]
    return orders[waiting | today | (moved & (orders["status"] != "rejected"))].reset_index(
        drop=True
    )
