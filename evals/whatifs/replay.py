"""Executing a stored run again, from the store alone."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...graphs.runtime.saved_proposals import SavedProposals
from ...sim.errors import TradetrialError
from ...sim.result import TABLES
from ..formatting import moment
from ..runs.execution import Execution, OnProgress
from ..runs.journal import FileJournal
from ..runs.plan import Plan
from ..runs.result import Run, StoreLike, open_run
from ..store.parquet import encodable

# Processors differ in the last bits of a sum.
_TOLERANCE = 1e-9


class ReplayError(TradetrialError):
    """A run cannot be replayed, or came out differently."""


def replay(
    run: str | Run = "latest",
    *,
    store: StoreLike = "runs",
    progress: OnProgress | None = None,
    **given: Any,
) -> Run:
    """Execute a run from its saved data and replies, and raise unless every table is the same.

    It needs no network, key or data file, and it changes nothing. What the store cannot keep is
    passed again: your own `agent`, `rulebook`, `commission` or `slippage`.
    """
    found = open_run(run, store=store)
    stored = open_run(found.run_id, store=found.store)
    require_finished(stored)
    if stored.record.kind == "auction":
        from ..auction.run import replay_market

        return replay_market(stored, progress, **given)
    execution = reproduce(stored, stored.plan(**given), progress)
    record = execution.closing_record(stored.name)
    record = record.model_copy(update={"forward_from": stored.record.forward_from})
    return Run(record, stored.store, execution.table, execution.usage)


def require_finished(run: Run) -> None:
    if run.status not in ("ok", "failed"):
        raise ReplayError(
            f"Run {run.run_id} is {run.status}, so there is no result to work from. "
            "Finish it with the command that started it."
        )


def reproduce(stored: Run, plan: Plan, progress: OnProgress | None = None) -> Execution:
    """Execute `plan` on a run's saved replies, and raise unless it gives that run's tables."""
    journal = FileJournal(stored.store, stored.run_id)
    execution = Execution(plan, stored.run_id, journal=journal, offline=True)
    execution.run(progress)
    for name in TABLES:
        require_same(stored, name, stored.table(name), execution.table(name))
    return execution


def require_same(stored: Run, name: str, old: pd.DataFrame, new: pd.DataFrame) -> None:
    if difference := first_difference(encodable(old), encodable(new)):
        raise ReplayError(
            f"Run {stored.run_id} came out differently in {name}: {difference}. Its agent or "
            "tradetrial has changed since, or the agent depends on something outside the run."
        )


def revive(run: Run, **given: Any) -> Plan:
    """A finished run's plan, with any Python objects that this process ran it with."""
    run.require_backtest()
    require_finished(run)
    live = run.executed
    if live is None or any(value is not None for value in given.values()):
        held: dict[str, Any] = {}
        if live and not live.turns and not isinstance(live.agent, SavedProposals):
            held = {"agent": live.agent, "rulebook": live.rulebook}
            held |= {key: value for key, value in live.settings if callable(value)}
        plan = run.plan(**held | {key: each for key, each in given.items() if each is not None})
        return replace(plan, model=live.model, roles=live.roles) if live else plan
    return live


def differing_cell(old: pd.DataFrame, new: pd.DataFrame) -> tuple[int, str] | None:
    """The row and column at which two versions of a table first part, in the rows of both."""
    if old.equals(new):
        return None
    count, found = min(len(old), len(new)), list[tuple[int, str]]()
    for column in old.columns.intersection(new.columns) if count else ():
        was, now = old[column].array[:count], new[column].array[:count]
        if pd.api.types.is_numeric_dtype(now):
            before, after = (each.to_numpy(float, na_value=np.nan) for each in (was, now))
            same = np.isclose(before, after, rtol=_TOLERANCE, atol=_TOLERANCE, equal_nan=True)
        else:
            same = np.asarray(was == now) | (was.isna() & now.isna())
        if not same.all():
            found.append((int(same.argmin()), column))
    return min(found, key=lambda each: each[0], default=None)


def first_difference(old: pd.DataFrame, new: pd.DataFrame) -> str | None:
    """Where two versions of a table first part, in words, or None if they agree."""
    if cell := differing_cell(old, new):
        row, column = cell
        where = f"on {moment(old['time'].iloc[row])}" if "time" in old else f"in row {row}"
        was, now = _where_they_part(*(str(table[column].iloc[row]) for table in (old, new)))
        return f"{where}, {column} was {was} and is now {now}"
    return None if len(old) == len(new) else f"it had {len(old)} rows and now has {len(new)}"


def _where_they_part(*texts: str) -> list[str]:
    start = max(0, len(os.path.commonprefix(texts)) - 30)  # noqa: RUF071 - these are no paths
    end = start + 80
    return ["…" * (start > 0) + each[start:end] + "…" * (len(each) > end) for each in texts]
