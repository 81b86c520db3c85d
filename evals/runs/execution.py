"""Carrying a plan out once, in memory."""

import hashlib
import itertools
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any

import pandas as pd

from ...agents.models import Budget, Usage
from ...agents.models.journal import Journal
from ...agents.trace import ModelCall, Trace
from ...graphs.runtime.prepare import rules_in_force
from ...graphs.runtime.saved_proposals import SavedProposals
from ...sim.backtest import Simulation
from ...sim.result import TABLES as RESULT_TABLES
from ...sim.result import Result
from ..store import Record, Store
from ..store.schema import TABLES, TRACE_TABLES, frame, trace_frame
from .plan import Plan

_COUNTS = ("fills", "trades", "decisions", "errors")


@dataclass
class Progress:
    """How far a run has come. The same object is passed each time, and `usage` is always live."""

    run_id: str
    agent: str
    done: int = 0
    due: int = 0
    usage: Usage = field(default_factory=Usage)
    waiting: bool = False
    """Another process is executing the same run."""


OnProgress = Callable[[Progress], object]


def reporter(state: Progress, progress: OnProgress) -> Callable[[int, int], None]:
    """Passes a loop's count of decisions, done and due, on to `progress`."""

    def report(done: int, due: int) -> None:
        state.done, state.due = done, due
        progress(state)

    return report


def spending(calls: Sequence[ModelCall], usage: Usage, model: str | None) -> dict[str, Any]:
    """A record's fields on its models. `model` stands where none was called."""
    return {
        "model": ", ".join(sorted({call.model for call in calls})) or model,
        "model_calls": sum(not call.cached for call in calls),
        "cached_calls": sum(call.cached for call in calls),
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "cost_usd": usage.cost_usd,
    }


class Execution:
    """One pass from the first bar, with saved replies where the journal has them."""

    def __init__(
        self,
        plan: Plan,
        run_id: str,
        *,
        journal: Journal | None = None,
        budget: Budget | None = None,
        offline: bool = False,
        dry_run: bool = False,
    ) -> None:
        self.plan = plan
        self.run_id = run_id
        self.spec = plan.spec()
        self.trace = Trace()
        self.simulation = Simulation(plan.market, plan.settings)
        self.models = plan.models(
            journal=journal,
            trace=self.trace,
            budget=budget,
            offline=offline,
            dry_run=dry_run,
        )
        self.usage = self.models.usage if self.models else Usage()
        self.agent = plan.prepare(self.models, self.trace)
        self.digest = self.simulation.market.digest()
        self._traced: dict[str, pd.DataFrame] = {}
        self._result: Result | None = None

    def run(self, progress: OnProgress | None = None) -> None:
        state = Progress(self.run_id, self.spec["agent"]["label"], usage=self.usage)
        self._result = self.agent.run(self.simulation, progress and reporter(state, progress))

    @property
    def result(self) -> Result:
        """After a fault in `run`, what happened until then."""
        if self._result is None:
            self._result = self.simulation.result()
        return self._result

    @property
    def consulted(self) -> bool:
        """Whether a model has answered for any decision."""
        return any(call.decision_id is not None for call in self.trace.model_calls)

    def tables(self) -> dict[str, pd.DataFrame]:
        traced = [name for name in TRACE_TABLES if getattr(self.trace, name)]
        return {name: self.table(name) for name in (*RESULT_TABLES, *traced)}

    def stored_spec(self) -> str:
        """The plan, its market's digest, and what `regate` and `forward` may need besides."""
        rules = self.agent.rulebook.to_json() if self.agent.rulebook else []
        more = {"market": self.digest, "rules": rules, "origin": self.plan.market.origin}
        return json.dumps(self.spec | more, indent=1)

    def keep(self, store: Store, record: Record) -> None:
        store.save_inputs(record, self.stored_spec(), self.simulation.market)

    def opening_record(self, name: str | None) -> Record:
        """The run's row while it is running."""
        market, agent, mask = self.simulation.market, self.spec["agent"], self.agent.mask
        first, last = market.times[[self.simulation.bar_data.first, -1]].tolist()
        plan, rules = self.plan, [str(self.agent.rulebook or "none")]
        books = [rules_in_force(leg.agent, leg.rulebook) for leg in plan.legs()]
        for turn, (before, book) in zip(plan.turns, itertools.pairwise(books), strict=True):
            if book != before:
                rules.append(f"from {turn.time:%Y-%m-%d}, {book}")
        # Saved proposals are still their model's, and as masked as they were.
        saved = plan.agent if isinstance(plan.agent, SavedProposals) else None
        left = plan.parent and plan.parent.time
        return Record(
            run_id=self.run_id,
            name=name,
            status="running",
            agent=agent["label"],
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
        result, calls, mask = self.result, self.trace.model_calls, self.agent.mask
        message = interruption or result.failure
        metrics = asdict(result.metrics)
        if message:
            metrics = {key: value if key in _COUNTS else None for key, value in metrics.items()}
        opening = self.opening_record(name)
        changes: dict[str, Any] = {
            "status": "interrupted" if interruption else "failed" if message else "ok",
            "message": message,
            "every": str(result.every),
            "metrics": metrics,
            **spending(calls, self.usage, opening.model),
            "mask": mask and json.dumps(mask.to_json()),
            "result": self._outcome(),
        }
        if not interruption:
            # With `limit`, a run ends before its data does.
            changes["last_bar"] = result.equity["time"].iloc[-1].to_pydatetime()
        return opening.model_copy(update=changes)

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
