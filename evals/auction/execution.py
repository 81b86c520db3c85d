"""Carrying a market's plan out once, in memory."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import asdict, fields
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from ...agents.models import Usage
from ...graphs.auction.simulation import AuctionSimulation
from ...sim.auction.accounts import SYMBOL, time_of
from ...sim.metrics import Metrics
from ...sim.result import too_many_errors
from ..runs.execution import OnProgress, Progress, reporter, spending
from ..store import Record, Store
from ..store.auction_rows import AUCTION_TABLES
from ..store.schema import TABLES, TRACE_TABLES, frame, trace_frame
from .plan import AuctionPlan, repeat_id
from .tables import ROWS, book, measures
from .teams import kind_of

RESULTS = (*AUCTION_TABLES, "decisions", "orders", "fills")


class AuctionExecution:
    """It offers what `Execution` does, so a market is stored and resumed as any run is."""

    plan = None

    def __init__(self, plan: AuctionPlan, experiment: str, **options: Any) -> None:
        """`options` are those of `Models`."""
        self.experiment, self.run_id = experiment, repeat_id(experiment, plan.repeat)
        self.spec: dict[str, Any] = plan.spec() | {"experiment": experiment}
        self.models = plan.models(**options)
        self.usage = self.models.usage if self.models else Usage()
        self.crowd = AuctionSimulation(plan.terms, plan.teams, self.models, plan.repeat)
        self._frames: dict[str, pd.DataFrame] = {}
        self._trace = cache(self.crowd.trace)

    def run(self, progress: OnProgress | None = None) -> None:
        state = Progress(self.run_id, "market", usage=self.usage)
        self.crowd.run(progress and reporter(state, progress))

    @property
    def consulted(self) -> bool:
        calls = self.models.trace.model_calls if self.models else ()
        return any(call.decision_id is not None for call in calls)

    def table(self, name: str) -> pd.DataFrame:
        rows = self._frame(name)
        return rows.astype(dict.fromkeys(rows.select_dtypes("category"), "str"))

    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: self._frame(name) for name in (*RESULTS, *TRACE_TABLES)}

    def _frame(self, name: str) -> pd.DataFrame:
        if name not in self._frames:
            self._frames[name] = self._make(name)
        return self._frames[name]

    def _make(self, name: str) -> pd.DataFrame:
        if name == "market_orders":
            return book(self.crowd)
        if name in TRACE_TABLES:
            return trace_frame(self._trace(), name)
        if name == "market_measures":
            row = asdict(measures(self.crowd)) | {"experiment": self.experiment}
            return frame([row] if self._finished else [], TABLES[name])
        rows: Callable[[AuctionSimulation], Any] | None = ROWS.get(name)
        return frame(list(rows(self.crowd)) if rows else [], TABLES[name])

    @property
    def _finished(self) -> bool:
        """Whether the measures describe the traders: all rounds were held, with few errors."""
        return len(self.crowd.books) == self.crowd.terms.rounds and not self._failure()

    def _errors(self) -> list[str]:
        return [
            each.decision.error or ""
            for each in self.crowd.turns
            if each.decision.status == "error"
        ]

    def _failure(self) -> str | None:
        asking = sum(team.count for team in self.crowd.teams if kind_of(team) == "llm")
        return too_many_errors(self._errors(), asking * len(self.crowd.books))

    def keep(self, store: Store, record: Record) -> None:
        store.save_inputs(record, json.dumps(self.spec, indent=1), None)

    def opening_record(self, name: str | None) -> Record:
        crowd = self.crowd
        books = dict.fromkeys(str(team.rulebook) for team in crowd.teams)
        return Record(
            run_id=self.run_id,
            name=name,
            status="running",
            agent="market",
            model=self.models and self.models.label,
            symbols=SYMBOL,
            data=f"{len(crowd.names):,} traders",
            first_bar=time_of(1),
            last_bar=time_of(crowd.terms.rounds),
            rulebook="; ".join(books),
            repeat=self.spec["repeat"],
            cash=round(sum(team.cash * team.count for team in crowd.teams), 2),
            settings=json.dumps(self.spec["terms"]),
            kind="auction",
        )

    def closing_record(self, name: str | None, interruption: str | None = None) -> Record:
        crowd, calls = self.crowd, self._trace().model_calls
        message = interruption or self._failure()
        metrics: dict[str, Any] = dict.fromkeys(each.name for each in fields(Metrics))
        metrics |= {"decisions": len(crowd.turns), "errors": len(self._errors())}
        metrics["fills"] = sum(int(np.count_nonzero(each.filled)) for each in crowd.books)
        if not message:
            # The `runs` table has a turnover of its own, which is an account's over a year.
            metrics |= {k: v for k, v in asdict(measures(crowd)).items() if k not in metrics}
        opening = self.opening_record(name)
        changes: dict[str, Any] = {
            "status": "interrupted" if interruption else "failed" if message else "ok",
            "message": message,
            "metrics": metrics,
            "result": self._outcome(),
        }
        return opening.model_copy(update=changes | spending(calls, self.usage, opening.model))

    def _outcome(self) -> str:
        said = [(turn.decision, turn.post) for turn in self.crowd.turns]
        keys = sorted(call.key for call in self._trace().model_calls)
        digest = hashlib.sha256(ascii([self.crowd.exchange.history, said, keys]).encode())
        for each in self.crowd.books:
            digest.update(np.array([*each.orders, each.filled]).tobytes())
        return digest.hexdigest()[:16]
