"""Carrying a backtest's plan out once, in memory."""

import hashlib
import itertools
import json
from dataclasses import asdict
from datetime import datetime
from typing import Unpack

import numpy as np
import pandas as pd

from ...agents.models import Usage
from ...agents.trace import Trace
from ...graphs.agent_kinds import rules_in_force
from ...graphs.runtime.saved_proposals import SavedProposals
from ...sim.backtest import Simulation
from ...sim.result import TABLES as RESULT_TABLES
from ...sim.result import Result
from ..store import Record, Store
from ..store.schema import TABLES, TRACE_TABLES, frame, trace_frame
from .execution import closed
from .plan import ModelAccess, Plan
from .progress import OnProgress, Progress, reporter
from .result import Run
from .spec import to_spec

_COUNTS = ("fills", "trades", "decisions", "errors")


class BacktestExecution:
    """The `Execution` of one agent on given prices. See `Simulation` for `until`."""

    result_tables = tuple(RESULT_TABLES)

    def __init__(
        self,
        plan: Plan,
        run_id: str,
        *,
        until: np.datetime64 | None = None,
        **access: Unpack[ModelAccess],
    ) -> None:
        self.plan = plan
        self.run_id = run_id
        self.spec = to_spec(plan)
        self.trace = Trace()
        self.simulation = Simulation(plan.market, plan.settings, until)
        self.models = plan.models(self.trace, **access)
        self.usage = self.models.usage if self.models else Usage()
        self.agent = plan.prepare(self.models, self.trace)
        self.digest = self.simulation.market.digest()
        self._traced: dict[str, pd.DataFrame] = {}
        self._result: Result | None = None

    def run(self, progress: OnProgress | None = None) -> None:
        state = Progress(self.run_id, self.spec["agent"]["label"], usage=self.usage)
        self._result = self.agent.run(self.simulation, reporter(state, progress))

    @property
    def result(self) -> Result:
        """After a fault in `run`, what happened until then."""
        if self._result is None:
            self._result = self.simulation.result()
        return self._result

    def tables(self) -> dict[str, pd.DataFrame]:
        traced = [name for name in TRACE_TABLES if getattr(self.trace, name)]
        return {name: self.table(name) for name in (*RESULT_TABLES, *traced)}

    def save_inputs(self, store: Store, record: Record) -> None:
        # `regate` needs the rules, and `forward` where the prices came from.
        rules, origin = self.agent.rulebook.to_json(), self.plan.market.origin
        spec = {**self.spec, "market": self.digest, "rules": rules, "origin": origin}
        store.save_inputs(record, json.dumps(spec, indent=1), self.simulation.market)

    def as_run(self, record: Record, store: Store) -> Run:
        return Run(record, store, self.table, self.usage, self.plan)

    def opening_record(self, name: str | None) -> Record:
        market, agent, mask = self.simulation.market, self.spec["agent"], self.agent.mask
        first, last = market.times[[self.simulation.bar_data.first, -1]].tolist()
        plan, rules = self.plan, [str(self.agent.rulebook)]
        books = [rules_in_force(stage.agent, stage.rulebook) for stage in plan.stages()]
        for point, (before, book) in zip(plan.fork_points, itertools.pairwise(books), strict=True):
            if book != before:
                rules.append(f"from {point.time:%Y-%m-%d}, {book}")
        # Saved proposals are still their model's, and as masked as they were.
        saved = plan.agent if isinstance(plan.agent, SavedProposals) else None
        left = plan.parent and plan.parent.time
        return Record(
            run_id=self.run_id,
            name=name,
            status="running",
            agent=f"{plan.stand_in} (stand-in)" if plan.stand_in else agent["label"],
            agent_settings=None if agent["settings"] is None else json.dumps(agent["settings"]),
            model=saved.model if saved else self.models and self.models.label,
            symbols=",".join(market.symbols),
            data=market.source,
            first_bar=first,
            last_bar=last,
            rulebook="; ".join(rules),
            masking=saved.masking if saved else mask and mask.label,
            repeat=self.spec["repeat"],
            parent=plan.parent and plan.parent.run_id,
            relation=plan.parent and plan.parent.relation,
            forked_at=datetime.fromisoformat(left) if left else None,
            cash=self.simulation.settings.cash,
            settings=json.dumps(self.spec["settings"]),
            market=self.digest,
        )

    def closing_record(self, name: str | None, interruption: str | None = None) -> Record:
        result, mask = self.result, self.agent.mask
        metrics = asdict(result.metrics)
        if interruption or result.failure:
            metrics = {key: value if key in _COUNTS else None for key, value in metrics.items()}
        record = closed(
            self.opening_record(name),
            interruption=interruption,
            failure=result.failure,
            metrics=metrics,
            calls=self.trace.model_calls,
            usage=self.usage,
            result=self._outcome(),
        )
        changes = {"every": str(result.every), "mask": mask and json.dumps(mask.to_json())}
        if not interruption:
            # With `limit`, a run ends before its data does.
            changes["last_bar"] = result.equity["time"].iloc[-1].to_pydatetime()
        return record.model_copy(update=changes)

    def table(self, name: str) -> pd.DataFrame:
        if name not in TRACE_TABLES:
            return getattr(self.result, name) if name in RESULT_TABLES else frame([], TABLES[name])
        if name not in self._traced:
            self._traced[name] = trace_frame(self.trace, name)
        return self._traced[name]

    def _outcome(self) -> str:
        decisions = self.result.decisions
        said = decisions.loc[decisions["proposal"].notna(), ["decision_id", "proposal", "approved"]]
        # Orders and prices decide the other tables, and replies decide the trace.
        keys = sorted(call.key for call in self.trace.model_calls)
        orders = self.result.orders
        words = [orders[name].tolist() for name in ("symbol", "action", "note")]
        text = ascii([self.result.metrics, said.to_numpy().tolist(), words, keys])
        numbers = orders.select_dtypes("number").to_numpy(float, na_value=-1)
        return hashlib.sha256(text.encode() + numbers.tobytes()).hexdigest()[:16]
