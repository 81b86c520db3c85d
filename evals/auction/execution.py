"""Carrying a market's plan out once, in memory."""

import hashlib
import json
from dataclasses import asdict, fields
from functools import cache
from typing import Unpack

import numpy as np
import pandas as pd

from ...agents.models import Usage
from ...graphs.auction.simulation import AuctionSimulation
from ...sim.auction.accounts import SYMBOL, time_of
from ...sim.metrics import Metrics
from ...sim.result import too_many_errors
from ..runs.execution import closed
from ..runs.plan import ModelAccess
from ..runs.progress import OnProgress, Progress, reporter
from ..runs.provenance import current_version
from ..runs.run_id import repeat_id
from ..store import Record, Store
from ..store.auction_rows import AUCTION_TABLES
from ..store.schema import TABLES, TRACE_TABLES, frame, trace_frame
from .plan import AuctionPlan
from .result import MarketRun
from .tables import ROWS, book, measures


class AuctionExecution:
    """The `Execution` of one repeat of a market of agents."""

    result_tables = (*AUCTION_TABLES, "decisions", "orders", "fills")

    def __init__(self, plan: AuctionPlan, experiment: str, **access: Unpack[ModelAccess]) -> None:
        self.plan, self.experiment = plan, experiment
        self.run_id = repeat_id(experiment, plan.repeat)
        self.models = plan.models(**access)
        self.usage = self.models.usage if self.models else Usage()
        self.simulation = AuctionSimulation(plan.terms, plan.teams, self.models, plan.repeat)
        self._frames: dict[str, pd.DataFrame] = {}
        self._trace = cache(self.simulation.trace)

    def run(self, progress: OnProgress | None = None) -> None:
        self.simulation.run(reporter(Progress(self.run_id, "market", usage=self.usage), progress))

    def table(self, name: str) -> pd.DataFrame:
        rows = self._frame(name)
        return rows.astype(dict.fromkeys(rows.select_dtypes("category"), "str"))

    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: self._frame(name) for name in (*self.result_tables, *TRACE_TABLES)}

    def _frame(self, name: str) -> pd.DataFrame:
        if name not in self._frames:
            self._frames[name] = self._make(name)
        return self._frames[name]

    def _make(self, name: str) -> pd.DataFrame:
        if name == "market_orders":
            return book(self.simulation)
        if name in TRACE_TABLES:
            return trace_frame(self._trace(), name)
        if name == "market_measures":
            row = asdict(measures(self.simulation)) | {"experiment": self.experiment}
            return frame([row] if self._finished else [], TABLES[name])
        rows = ROWS.get(name)
        return frame(list(rows(self.simulation)) if rows else [], TABLES[name])

    @property
    def _finished(self) -> bool:
        """Whether the measures describe the traders: all rounds were held, with few errors."""
        return len(self.simulation.books) == self.simulation.terms.rounds and not self._failure()

    def _errors(self) -> list[str]:
        return [
            each.decision.error or ""
            for each in self.simulation.turns
            if each.decision.status == "error"
        ]

    def _failure(self) -> str | None:
        asking = sum(team.count for team in self.simulation.teams if team.kind == "llm")
        return too_many_errors(self._errors(), asking * len(self.simulation.books))

    def save_inputs(self, store: Store, record: Record) -> None:
        spec = {**self.plan.spec(), "experiment": self.experiment}
        store.save_inputs(record, json.dumps(spec, indent=1), None)

    def as_run(self, record: Record, store: Store) -> MarketRun:
        run = MarketRun(record, store, self.table, self.usage)
        run.repeats = [run]
        return run

    def opening_record(self, name: str | None) -> Record:
        simulation = self.simulation
        books = dict.fromkeys(str(team.rulebook) for team in simulation.teams)
        return Record(
            run_id=self.run_id,
            name=name,
            status="running",
            agent="market",
            model=self.models and self.models.label,
            symbols=SYMBOL,
            data=f"{len(simulation.names):,} traders",
            first_bar=time_of(1),
            last_bar=time_of(simulation.terms.rounds),
            rulebook="; ".join(books),
            repeat=self.plan.repeat,
            cash=round(sum(team.cash * team.count for team in simulation.teams), 2),
            settings=json.dumps(self.plan.terms.model_dump(mode="json")),
            kind="auction",
            version=current_version(),
        )

    def closing_record(self, name: str | None, interruption: str | None = None) -> Record:
        simulation, failure = self.simulation, self._failure()
        metrics: dict[str, float | None] = dict.fromkeys(each.name for each in fields(Metrics))
        metrics |= {"decisions": len(simulation.turns), "errors": len(self._errors())}
        metrics["fills"] = sum(int(np.count_nonzero(each.filled)) for each in simulation.books)
        if not (interruption or failure):
            # The `runs` table has a turnover of its own, which is an account's over a year.
            metrics |= {k: v for k, v in asdict(measures(simulation)).items() if k not in metrics}
        return closed(
            self.opening_record(name),
            interruption=interruption,
            failure=failure,
            metrics=metrics,
            calls=self._trace().model_calls,
            usage=self.usage,
            result=self._outcome(),
        )

    def _outcome(self) -> str:
        said = [(turn.decision, turn.post) for turn in self.simulation.turns]
        keys = sorted(call.key for call in self._trace().model_calls)
        digest = hashlib.sha256(ascii([self.simulation.exchange.history, said, keys]).encode())
        for each in self.simulation.books:
            digest.update(np.array([*each.orders, each.filled]).tobytes())
        return digest.hexdigest()[:16]
