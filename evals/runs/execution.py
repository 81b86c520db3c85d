"""What it takes to carry a plan out once, be it a backtest or a market of agents."""

import json
from collections.abc import Mapping, Sequence
from typing import Protocol, TypeVar

import pandas as pd

from ...agents.models import Models, Usage
from ...agents.models.versions import describe_mix, versions_in
from ...agents.trace import ModelCall
from ..store import Record, Store
from .progress import OnProgress
from .result import Run

R_co = TypeVar("R_co", bound=Run, covariant=True)


class Execution(Protocol[R_co]):
    """One pass from the first bar, in memory, with saved replies where the journal has them.

    `BacktestExecution` and `AuctionExecution` meet it, so both are stored, resumed, estimated and
    replayed by the same code.
    """

    @property
    def run_id(self) -> str: ...

    @property
    def models(self) -> Models | None:
        """None if nobody asks a model."""
        ...

    @property
    def usage(self) -> Usage:
        """The calls, tokens and dollars so far."""
        ...

    @property
    def result_tables(self) -> Sequence[str]:
        """The tables that a replay must give again."""
        ...

    def run(self, progress: OnProgress | None = None) -> None:
        """After a fault in this, the other methods tell what happened until then."""
        ...

    def table(self, name: str) -> pd.DataFrame:
        """Any of the store's tables. It is empty if this kind of run has none."""
        ...

    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables to store."""
        ...

    def save_inputs(self, store: Store, record: Record) -> None:
        """Store what the run is made from: its spec, and any prices."""
        ...

    def opening_record(self, name: str | None) -> Record:
        """The run's row while it is running."""
        ...

    def closing_record(self, name: str | None, interruption: str | None = None) -> Record:
        """The run's row once it has ended. `interruption` says why it ended early."""
        ...

    def as_run(self, record: Record, store: Store) -> R_co:
        """The run, with its tables taken from memory."""
        ...


def closed(
    opening: Record,
    *,
    interruption: str | None,
    failure: str | None,
    metrics: Mapping[str, float | None],
    calls: Sequence[ModelCall],
    usage: Usage,
    result: str,
) -> Record:
    """The row of a run that has ended: its status, its figures, and what its models cost."""
    versions = versions_in(calls)
    changes = {
        "status": "interrupted" if interruption else "failed" if failure else "ok",
        "message": interruption or failure,
        "metrics": dict(metrics),
        "result": result,
        "model": ", ".join(sorted({call.model for call in calls})) or opening.model,
        "model_versions": json.dumps(versions, ensure_ascii=False) if versions else None,
        "mixed_versions": describe_mix(versions),
        "model_calls": sum(not call.cached for call in calls),
        "cached_calls": sum(call.cached for call in calls),
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "cost_usd": usage.cost_usd,
    }
    return opening.model_copy(update=changes)
