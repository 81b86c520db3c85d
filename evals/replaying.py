"""Executing a stored run again, from the store alone."""

from typing import Any

import numpy as np
import pandas as pd

from ..sim.errors import TradetrialError
from ..sim.result import TABLES
from .execution import Execution, OnProgress
from .journal import FileJournal
from .results import Run, StoreLike, open_run
from .store.parquet import encodable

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
    if stored.status not in ("ok", "failed"):
        raise ReplayError(
            f"Run {stored.run_id} is {stored.status}, so there is no result to check. "
            "Finish it with the command that started it."
        )
    journal = FileJournal(stored.store, stored.run_id)
    execution = Execution(stored.plan(**given), stored.run_id, journal=journal, offline=True)
    execution.run(progress)
    for name in TABLES:
        if difference := first_difference(stored.table(name), encodable(execution.table(name))):
            raise ReplayError(
                f"Run {stored.run_id} came out differently in {name}: {difference}. Its agent or "
                "tradetrial has changed since, or the agent depends on something outside the run."
            )
    record = execution.closing_record(stored.name)
    return Run(record, stored.store, execution.table, execution.usage)


def first_difference(old: pd.DataFrame, new: pd.DataFrame) -> str | None:
    """Where two versions of a table first part, in words, or None if they agree."""
    count, found = min(len(old), len(new)), list[tuple[int, str]]()
    for column in old.columns.intersection(new.columns):
        was, now = old[column].iloc[:count], new[column].iloc[:count]
        if pd.api.types.is_numeric_dtype(now):
            before, after = (each.to_numpy(float, na_value=np.nan) for each in (was, now))
            same = np.isclose(before, after, rtol=_TOLERANCE, atol=_TOLERANCE, equal_nan=True)
        else:
            same = ((was == now) | (was.isna() & now.isna())).to_numpy()
        if not same.all():
            found.append((int(same.argmin()), column))
    if found:
        row, column = min(found, key=lambda each: each[0])
        where = f"on {old['time'].iloc[row]}" if "time" in old else f"in row {row}"
        was, now = (str(table[column].iloc[row])[:80] for table in (old, new))
        return f"{where.removesuffix(' 00:00:00')}, {column} was {was} and is now {now}"
    return None if len(old) == len(new) else f"it had {len(old)} rows and now has {len(new)}"
