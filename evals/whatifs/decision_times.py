"""When each decision of a forward test was made, and whether that was before its outcome."""

import json
from contextlib import suppress
from datetime import datetime

import numpy as np
import pandas as pd

from ..runs.backtest import BacktestExecution
from ..runs.journal import FileJournal
from ..runs.native_rows import Row, native_rows
from ..runs.result import Run
from ..store import files
from ..store.checksums import Damaged
from ..store.schema import FORWARD, TABLES, frame

COPY = "forward_decisions.json"
"""The table once more, beside the journal. Unlike the other tables, it cannot be computed."""


def stored_times(run: Run) -> pd.DataFrame:
    """The run's `forward_decisions`, from the copy if the table is damaged."""
    try:
        return run.table(FORWARD)
    except Damaged:
        with suppress(OSError, ValueError, TypeError):
            rows = json.loads((run.store.root / run.run_id / COPY).read_bytes())
            return frame(rows, TABLES[FORWARD])
        raise


def keep_copy(run: Run, times: pd.DataFrame) -> None:
    """Write the copy of a table that has just been stored."""
    text = json.dumps(native_rows(times), default=datetime.isoformat)
    files.write_text(run.store.root / run.run_id / COPY, text)


def new_times(
    execution: BacktestExecution,
    journal: FileJournal,
    known: pd.DataFrame,
    began: datetime,
    command: tuple[datetime, datetime],
) -> pd.DataFrame:
    """The rows that `known` lacks, from the bar at `began` on. `command` has its start and end.

    A model's decision was made when its last reply was saved, even if the command that asked for
    it was killed.
    """
    (started, now), market = command, execution.simulation.market
    replied: dict[int | None, datetime] = {}
    for call in execution.trace.model_calls:
        entry = journal.recall(call.key)
        saved = datetime.fromisoformat(entry.saved_at) if entry and entry.saved_at else now
        replied[call.decision_id] = max(
            min(saved, now), replied.get(call.decision_id, datetime.min)
        )
    decisions = execution.table("decisions")[["decision_id", "time"]]
    decisions = decisions[(decisions["time"] >= began) & ~decisions["time"].isin(known["time"])]
    rows: list[Row] = []
    for row in native_rows(decisions):
        saved, time = replied.get(row["decision_id"], now), np.datetime64(row["time"])
        # This command has read the next bar of any decision but the last.
        live = (saved < started or time == market.times[-1]) and bool(
            np.datetime64(saved) < market.until(time).outcome_time()
        )
        # The run's own last decision counts only if it was ahead of its outcome.
        if live or row["time"] > began:
            rows.append(row | {"saved_at": saved, "live": bool(live)})
    return frame(rows, TABLES[FORWARD])
