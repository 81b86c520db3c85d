"""A run as its tables, whether it has just been executed or is read from a store."""

import json
from collections.abc import Callable, Iterable
from dataclasses import fields, replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import pandas as pd

from ...agents.models import Usage
from ...sim.market import Market
from ...sim.metrics import Metrics
from ...sim.notebooks import card, headline
from ..store import VIEWS, Record, Store
from ..store.schema import frame
from .plan import Plan

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

StoreLike = str | PathLike[str]

_INTERNAL = ["mask", "settings", "market", "result"]


def lazy_table(name: str) -> Any:
    def read(run: "Run") -> pd.DataFrame:
        return run.table(name)

    return cached_property(read)


class Run:
    """Each table is a DataFrame, made when it is first read."""

    decisions: pd.DataFrame = lazy_table("decisions")
    orders: pd.DataFrame = lazy_table("orders")
    fills: pd.DataFrame = lazy_table("fills")
    trades: pd.DataFrame = lazy_table("trades")
    equity: pd.DataFrame = lazy_table("equity")
    cashflows: pd.DataFrame = lazy_table("cashflows")
    steps: pd.DataFrame = lazy_table("steps")
    model_calls: pd.DataFrame = lazy_table("model_calls")
    tool_calls: pd.DataFrame = lazy_table("tool_calls")
    rulings: pd.DataFrame = lazy_table("rulings")
    memories: pd.DataFrame = lazy_table("memories")
    forward_decisions: pd.DataFrame = lazy_table("forward_decisions")

    def __init__(
        self,
        record: Record,
        store: Store,
        tables: Callable[[str], pd.DataFrame] | None = None,
        usage: Usage | None = None,
        executed: Plan | None = None,
    ) -> None:
        self.record = record
        self.store = store
        self.run_id = record.run_id
        self.name = record.name
        self.status = record.status
        self.message = record.message
        """Why the run failed or was interrupted."""
        self.usage = usage or Usage(
            record.model_calls,
            record.cached_calls,
            record.input_tokens,
            record.output_tokens,
            record.cost_usd,
        )
        """Calls as the latest execution made them; tokens and dollars over all executions."""
        self.executed = executed
        """The plan with its Python objects, if this process has just executed the run."""
        self._tables = tables

    def table(self, name: str, **where: int) -> pd.DataFrame:
        """A table by name, or only its rows with a given id: `table("steps", decision_id=5)`."""
        if self._tables is None:
            return self.store.table(self.run_id, name, where)
        rows = self._tables(name)
        for column, value in where.items():
            rows = rows[rows[column].isin([value])].reset_index(drop=True)
        return rows

    @cached_property
    def spec(self) -> dict[str, Any]:
        """What was run, to read. `plan` vets it before anything that it names is loaded."""
        return json.loads(self.store.spec(self.run_id))

    @cached_property
    def metrics(self) -> Metrics:
        """A run that is not `ok` has only its counts here: its return is not the agent's doing."""
        values: Any = {each.name: self.record.metrics.get(each.name) for each in fields(Metrics)}
        return Metrics(**values)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row: the run's conditions, its metrics and what it cost."""
        return _summarise([self.record])

    @cached_property
    def market(self) -> Market:
        """The data as the run used it."""
        stored = self.store.market(self.record.require_market())
        return replace(stored, source=self.record.data, origin=self.spec.get("origin", {}))

    def require_backtest(self) -> None:
        self.record.require_market()

    def plan(self, **given: Any) -> Plan:
        """The run's plan. `given` replaces its agent, its rulebook or any of its settings."""
        spec = self.store.spec_to_execute(self.run_id, agent_given=given.get("agent") is not None)
        return Plan.from_spec(spec, self.market, **given)

    def plot(self) -> "Figure":
        """Prices with the fills, equity and drawdown."""
        from ...sim.charts import run_chart

        figure = run_chart(self.market, self.equity, self.fills)
        if self.status != "ok":
            figure.update_layout(title=f"This run is {self.status}: it does not measure the agent")
        return figure

    def _repr_html_(self) -> str:
        record = self.record
        span = f"{record.first_bar:%Y-%m-%d} to {record.last_bar:%Y-%m-%d}"
        rows: list[tuple[str, object]]
        rows = [("Status", " ".join(filter(None, [self.status, self.message])))]
        rows += [("Model", record.model), ("Masking", record.masking)]
        rows += [("Data", f"{record.symbols}, {span} ({record.data})")]
        rows += [("Rulebook", record.rulebook), *headline(self.metrics)]
        return card(f"{self.name or record.agent} ({self.run_id})", rows)

    def __repr__(self) -> str:
        metrics, record = self.metrics, self.record
        if self.status != "ok":
            return f"Run({self.run_id}, {record.agent}, {self.status}: {self.message})"
        return (
            f"Run({self.run_id}, {record.agent}, final_equity={metrics.final_equity:.2f}, "
            f"total_return={metrics.total_return:.4f}, fills={metrics.fills})"
        )


def open_run(run: "str | Run" = "latest", *, store: StoreLike = "runs") -> Run:
    """A stored run, by its id or the start of it, by its name, or as `latest`."""
    if isinstance(run, Run):
        return run
    opened = Store(store)
    record = opened.find(run)
    if record.kind == "auction":
        from ..auction import MarketRun

        return MarketRun(record, opened)
    return Run(record, opened)


def runs(*, store: StoreLike = "runs") -> pd.DataFrame:
    """The summary of every run in a store, newest first."""
    return _summarise(Store(store).records())


def delete(*runs: "str | Run", store: StoreLike = "runs") -> list[str]:
    """Erase runs, with their saved replies, and give their ids. One unknown run spares all."""
    found = {each.run_id: each for each in [open_run(run, store=store) for run in runs]}
    for each in found.values():
        each.store.delete(each.record)
    return list(found)


def summed(used: list[Usage]) -> Usage:
    counts = "calls", "cached_calls", "input_tokens", "output_tokens"
    calls, cached, read, written = (sum(getattr(each, key) for each in used) for key in counts)
    costs = [each.cost_usd for each in used if each.cost_usd is not None]
    return Usage(calls, cached, read, written, sum(costs) if len(costs) == len(used) else None)


def _summarise(records: Iterable[Record]) -> pd.DataFrame:
    columns = {name: kind for name, kind in VIEWS["runs"].items() if name not in _INTERNAL}
    return frame([record.row() for record in records], columns)
