"""Running parameter sets one after another, and keeping only their figures."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, fields
from typing import TypeVar, TypeVarTuple, cast

import numpy as np
import pandas as pd

from ...agents import buy_and_hold
from ...agents.models import guard
from ...graphs.runtime.prepare import prepare
from ...sim import Market, Metrics, Result, Settings, Simulation, TradetrialError, signals
from ...sim.agent import AgentCode, as_agent
from ...sim.kernel.batch import Batch, follow_all
from ...sim.kernel.metrics import MEASURES
from ...sim.kernel.records import EQUITY
from ...sim.market import Floats
from ...sim.risk_free import excess_returns
from ...sim.signals import SignalStrategy
from ...sim.tracebacks import explain
from ..stats.overfitting import SLICES, slice_edges
from ..stats.residuals import sharpe_after_market
from ..stats.tracks import bar_returns, excess_returns_of
from .grid import Parameters, describe_set
from .swept_agent import SweptAgent

METRICS = tuple(each.name for each in fields(Metrics))
_BATCH_CELLS = 2**18
"""Sets times symbols times bars: enough to make a call into the kernel last milliseconds."""

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


@dataclass(frozen=True)
class SweepSetup:
    """All that a worker needs, besides its parameter sets."""

    swept: SweptAgent
    market: Market
    settings: Settings
    keeps_slices: bool = False
    """Whether to keep what the probability of overfitting needs."""

    @property
    def cells(self) -> int:
        """Symbols times bars, as a measure of the work in one run."""
        return len(self.market.symbols) * len(self.market.times)

    def run(self, agent: AgentCode, simulation: Simulation | None = None) -> Result:
        """One full run, as `evals.run` would make it."""
        prepared = prepare(agent, rulebook=self.swept.rulebook)
        return prepared.run(simulation or Simulation(self.market, self.settings))

    def buy_and_hold(self, until: pd.Timestamp | None = None) -> Result:
        """Buying and holding with the same costs and no rules, to the last bar or to `until`."""
        settings = self.settings.model_copy(update={"every": None, "limit": None})
        market = self.market if until is None else self.market.until(until)
        return Simulation(market, settings).run(as_agent(buy_and_hold()))

    def is_compiled(self, agent: AgentCode) -> bool:
        """Whether the kernel can run `agent` from the first bar to the last without Python."""
        code = as_agent(agent)
        waits = "signal" in (self.settings.every, code.every)
        ungated = self.swept.rulebook is None or not self.swept.rulebook.rules
        own_costs = callable(self.settings.commission) or callable(self.settings.slippage)
        return code.arrays is not None and ungated and not (waits or own_costs)


@dataclass(frozen=True)
class SetResults:
    """The figures of some parameter sets, in the order of the sets."""

    metrics: Floats
    """`[set, metric]`, as in `METRICS`. NaN is undefined."""
    failures: list[str | None]
    slices: Floats
    """`[set, (bars, sum of returns, sum of squares), slice]`. With no slices unless asked for."""
    after_market: Floats
    """Each set's Sharpe ratio a bar with the market taken out. NaN unless there are slices."""

    @classmethod
    def joined(cls, parts: Sequence["SetResults"]) -> "SetResults":
        """The results of several tasks, one after another."""
        return cls(
            np.concatenate([each.metrics for each in parts]),
            [failure for each in parts for failure in each.failures],
            np.concatenate([each.slices for each in parts]),
            np.concatenate([each.after_market for each in parts]),
        )


class _Runner:
    """Array strategies share one broker, and the indicators that earlier sets computed."""

    def __init__(self, setup: SweepSetup, sets: Sequence[Parameters]) -> None:
        self._setup, self._sets, self._make = setup, sets, setup.swept.factory()
        self._shared = Simulation(setup.market, setup.settings)
        slices = np.zeros((len(sets), 3, SLICES if setup.keeps_slices else 0))
        metrics, unknown = np.zeros((len(sets), len(METRICS))), np.full(len(sets), np.nan)
        self.results = SetResults(metrics, [None] * len(sets), slices, unknown)
        self._market = (
            np.asarray(excess_returns_of(setup.buy_and_hold()), np.float64)
            if setup.keeps_slices
            else np.empty(0)
        )

    def run(self, rows: range) -> None:
        agents = [(row, self._call(row, self._make, self._sets[row])) for row in rows]
        for _, group in itertools.groupby(agents, lambda pair: _kind(pair[1])):
            alike = dict(group)
            left = list(alike)
            if self._setup.is_compiled(alike[left[0]]):
                # They are of one class, so the first shows that all are array strategies.
                left = self._run_compiled(cast("dict[int, SignalStrategy]", alike))
            for row in left:
                self._call(row, self._run_in_full, row, alike[row])

    def _call(self, row: int, function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """Call a user's code, and name the set in any error."""
        try:
            return function(*arguments)
        except TradetrialError as error:
            raise type(error)(f"With {describe_set(self._sets[row])}: {error}") from error
        except Exception as error:
            raise explain(error, f"With {describe_set(self._sets[row])}, the agent") from error

    def _run_in_full(self, row: int, agent: AgentCode) -> None:
        simulation = Simulation(self._setup.market, self._setup.settings)
        result, broker = self._setup.run(agent, simulation), simulation.broker
        self.results.metrics[row] = np.array(astuple(result.metrics), float)
        self.results.failures[row] = result.failure
        bars = broker.account["bar"][0] - simulation.bar_data.first + 1
        self._keep_slices(row, broker.ledger.curve[EQUITY, :bars])

    def _run_compiled(self, strategies: dict[int, SignalStrategy]) -> list[int]:
        """Run array strategies in the kernel, and return the rows in which no order filled.

        Only a full run can say whether those failed.
        """
        broker, bar_data, rows = self._shared.broker, self._shared.bar_data, [*strategies]
        due, last = self._shared.schedule(as_agent(strategies[rows[0]]).every)
        entries, exits = np.empty((2, len(rows), len(bar_data.bars), len(bar_data.times)), bool)
        plans: list[tuple[float, ...]] = []
        for run, (row, strategy) in enumerate(strategies.items()):
            for symbol, own in enumerate(self._call(row, signals.compute, strategy, bar_data)):
                entries[run, symbol], exits[run, symbol] = own.entries, own.exits
                plans.append(own.plan())
        batch = Batch(
            entries,
            exits,
            np.array(plans, float).reshape(len(rows), len(bar_data.bars), -1),
            measures=np.empty((len(rows), len(MEASURES))),
            orders=np.empty(len(rows), np.int64),
            curves=np.empty(
                (len(rows), last - bar_data.first + 1 if self._setup.keeps_slices else 0)
            ),
        )
        done, span = 0, (last, due, bar_data.basis)
        while (done := follow_all(broker.ledger, batch, done, *span)) < len(rows):
            broker.grow()
        self.results.metrics[rows, : len(MEASURES)] = batch.measures
        self.results.metrics[rows, METRICS.index("decisions")] = np.count_nonzero(due)
        for row, curve in zip(rows, batch.curves, strict=True):
            self._keep_slices(row, curve)
        unfilled = (batch.measures[:, MEASURES.index("fills")] == 0) & (batch.orders > 0)
        return list(itertools.compress(rows, unfilled))

    def _keep_slices(self, row: int, curve: Floats) -> None:
        if self._setup.keeps_slices:
            rates = self._shared.bar_data.risk_free
            returns = excess_returns(
                bar_returns(curve), None if rates is None else rates[1 : len(curve)]
            )
            edges = slice_edges(len(returns))
            totals = [np.add.reduceat(each, edges[:-1]) for each in (returns, returns**2)]
            self.results.slices[row, :, : len(edges) - 1] = np.diff(edges), *totals
            market = self._market[: len(returns)]
            self.results.after_market[row] = sharpe_after_market(returns, market)


def _kind(agent: object) -> tuple[type, object]:
    return type(agent), getattr(agent, "every", None)


def run_sets(setup: SweepSetup, sets: Sequence[Parameters]) -> SetResults:
    """Run each set in this thread. It is one task of a worker."""
    runner, size = _Runner(setup, sets), max(1, _BATCH_CELLS // setup.cells)
    with guard():
        for start in range(0, len(sets), size):
            runner.run(range(start, min(start + size, len(sets))))
    return runner.results
