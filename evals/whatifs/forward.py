"""Paper trading: a stored run taken on over the bars that have closed since."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Unpack

import numpy as np
import pandas as pd

from ...agents.models import Interrupted, ModelError, ModelLike
from ...agents.risk.rulebook import RulebookLike
from ...graphs.agent_kinds import AgentLike
from ...graphs.runtime.saved_proposals import SavedProposals
from ...sim.data import DataSource, RiskFreeSource
from ...sim.data.feeds import FeedSources
from ...sim.data.options import ReadKeywords
from ...sim.errors import SettingError
from ...sim.kernel.records import REASONS, RUN_ENDED
from ...sim.settings import CommissionLike, SlippageLike
from ..runs.attempt import writing
from ..runs.backtest import BacktestExecution
from ..runs.journal import FileJournal
from ..runs.keywords import MaxCost, StoreLike
from ..runs.lookup import open_run
from ..runs.plan import Plan
from ..runs.progress import OnProgress
from ..runs.result import Run
from ..runs.run import as_budget
from ..store.schema import FORWARD
from .fork import with_model
from .live_score import LiveScore, live_score
from .new_bars import with_new_bars
from .replay import finished_plan, require_same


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
        plan = _unbounded(finished_plan(stored, {"agent": agent, **given}), stored, model)
        how = {"feeds": feeds, "benchmark": benchmark, "risk_free": risk_free, **reading}
        market, notes = with_new_bars(stored.market, data, how, _now())
        plan = replace(plan, market=market)
        journal, budget = FileJournal(stored.store, stored.run_id), as_budget(max_cost)
        # Offline first, so that nothing is paid until the past is seen to repeat.
        execution = BacktestExecution(plan, stored.run_id, journal=journal, offline=True)
        try:
            execution.run()
        except ModelError:
            _require_past(stored, execution)
            execution = BacktestExecution(plan, stored.run_id, journal=journal, budget=budget)
            try:
                execution.run(progress)
            except Interrupted as error:
                raise Interrupted(f"{error} The run stays as it was.") from None
        _require_past(stored, execution)
        known = len(stored.equity)
        done = _save(stored, execution)
    return Forwarding(
        done, len(done.equity) - known, _due(done), live_score(execution, done), notes
    )


def _now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def _unbounded(plan: Plan, run: Run, model: "ModelLike | None") -> Plan:
    if isinstance(plan.agent, SavedProposals):
        raise SettingError(f"Run {run.run_id} has saved proposals, and no agent to make new ones.")
    if model is not None:
        plan, before = with_model(plan, model), plan
        if all(
            old.model is new.model for old, new in zip(before.stages(), plan.stages(), strict=True)
        ):
            raise SettingError(
                f"The run's model is {run.record.model or 'none'}, with its own server and "
                "sampling settings. To go on with another, fork the run first."
            )
    return replace(plan, settings=plan.settings.model_copy(update={"end": None, "limit": None}))


def _require_past(stored: Run, execution: BacktestExecution) -> None:
    for name in ("decisions", "fills", "equity"):
        old = getattr(stored, name)
        require_same(stored, name, old, execution.table(name).iloc[: len(old)])


def _save(stored: Run, execution: BacktestExecution) -> Run:
    before, market, now = stored.record, execution.simulation.market, _now()
    began = before.forward_from or before.last_bar
    record = execution.closing_record(stored.name).model_copy(update={"forward_from": began})
    decisions, marks = execution.table("decisions"), stored.table(FORWARD)
    new = decisions[(decisions["time"] >= began) & ~decisions["time"].isin(marks["time"])]
    live = (new["time"] == record.last_bar) & bool(np.datetime64(now) < market.outcome_time())
    new = new[["decision_id", "time"]].assign(saved_at=now, live=live)
    # The run's own last decision counts only if it is still ahead of its outcome.
    new = new[live | (new["time"] > began)].astype(marks.dtypes)
    marks = pd.concat([marks, new], ignore_index=True)
    if len(new) or record.last_bar != before.last_bar or not stored.store.is_sound(before):
        execution.save_inputs(stored.store, record)
        stored.store.save(record, execution.tables() | {FORWARD: marks})
        if before.market:
            stored.store.remove_unused_market(before.market)
    else:
        record = before

    def table(name: str) -> pd.DataFrame:
        return marks if name == FORWARD else execution.table(name)

    return Run(record, stored.store, table, execution.usage, execution.plan)


def _due(run: Run) -> pd.DataFrame:
    orders = run.orders[run.orders["origin"].isin(["agent", "halt"])]
    today = (orders["time"] == run.record.last_bar) & (orders["filled"] > 0)
    moved = (orders["time"] == run.record.last_bar) & orders["action"].isin(["protect", "cancel"])
    waiting = orders["reason"] == REASONS[RUN_ENDED]
    return orders[waiting | today | (moved & (orders["status"] != "rejected"))].reset_index(
        drop=True
    )
