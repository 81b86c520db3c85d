"""Running parameter sets one after another, and keeping only their figures."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, fields
from typing import Any, TypeVar

import numpy as np

from ...agents.models import guard
from ...graphs.runtime.prepare import prepare
from ...sim import Market, Metrics, Result, Settings, Simulation, TradetrialError, signals
from ...sim.agent import as_agent
from ...sim.kernel.batch import Batch, follow_all
from ...sim.kernel.metrics import MEASURES
from ...sim.kernel.records import EQUITY
from ...sim.market import Floats
from ...sim.tracebacks import explain
from ..stats.overfitting import SLICES, slice_edges
from ..stats.tracks import bar_returns
from .grid import Parameters
from .subject import Subject

METRICS = tuple(each.name for each in fields(Metrics))
_BATCH_CELLS = 2**18
"""Sets times symbols times bars: enough to make a call into the kernel last milliseconds."""

T = TypeVar("T")


@dataclass(frozen=True)
class Job:
    """All that a worker needs, besides its parameter sets."""

    subject: Subject
    market: Market
    settings: Settings
    sliced: bool = False
    """Whether to keep what the probability of overfitting needs."""

    @property
    def cells(self) -> int:
        return len(self.market.symbols) * len(self.market.times)

    def run(self, agent: Any, simulation: Simulation | None = None) -> Result:
        """One full run, as `evals.run` would make it."""
        prepared = prepare(agent, rulebook=self.subject.rulebook)
        return prepared.run(simulation or Simulation(self.market, self.settings))

    def is_compiled(self, agent: Any) -> bool:
        """Whether the kernel can run `agent` from the first bar to the last without Python."""
        code = as_agent(agent)
        waits = "signal" in (self.settings.every, code.every)
        ungated = self.subject.rulebook is None or not self.subject.rulebook.rules
        own_costs = callable(self.settings.commission) or callable(self.settings.slippage)
        return code.arrays is not None and ungated and not (waits or own_costs)


@dataclass(frozen=True)
class Trials:
    metrics: Floats
    """`[set, metric]`, as in `METRICS`. NaN is undefined."""
    failures: list[str | None]
    slices: Floats
    """`[set, (bars, sum of returns, sum of squares), slice]`. With no slices unless asked for."""

    @classmethod
    def joined(cls, parts: Sequence["Trials"]) -> "Trials":
        return cls(
            np.concatenate([each.metrics for each in parts]),
            [failure for each in parts for failure in each.failures],
            np.concatenate([each.slices for each in parts]),
        )


class _Runner:
    """Array strategies share one broker, and the indicators that earlier sets computed."""

    def __init__(self, job: Job, sets: Sequence[Parameters]) -> None:
        self._job, self._sets, self._make = job, sets, job.subject.maker()
        self._shared = Simulation(job.market, job.settings)
        slices = np.zeros((len(sets), 3, SLICES if job.sliced else 0))
        self.trials = Trials(np.zeros((len(sets), len(METRICS))), [None] * len(sets), slices)

    def run(self, rows: range) -> None:
        agents = [(row, self._asked(row, self._make, self._sets[row])) for row in rows]
        for _, group in itertools.groupby(agents, lambda pair: _kind(pair[1])):
            alike = dict(group)
            compiled = self._job.is_compiled(next(iter(alike.values())))
            for row in self._follow(alike) if compiled else alike:
                self._asked(row, self._run_in_full, row, alike[row])

    def _asked(self, row: int, function: Callable[..., T], *arguments: Any) -> T:
        """Call a user's code, and name the set in any error."""
        try:
            return function(*arguments)
        except TradetrialError as error:
            raise type(error)(f"With {written(self._sets[row])}: {error}") from error
        except Exception as error:
            raise explain(error, f"With {written(self._sets[row])}, the agent") from error

    def _run_in_full(self, row: int, agent: Any) -> None:
        simulation = Simulation(self._job.market, self._job.settings)
        result, broker = self._job.run(agent, simulation), simulation.broker
        self.trials.metrics[row] = np.array(astuple(result.metrics), float)
        self.trials.failures[row] = result.failure
        bars = broker.account["bar"][0] - simulation.bar_data.first + 1
        self._slice(row, broker.ledger.curve[EQUITY, :bars])

    def _follow(self, agents: dict[int, Any]) -> list[int]:
        """Gives the rows in which no order filled: only a full run says whether those failed."""
        broker, bar_data, rows = self._shared.broker, self._shared.bar_data, [*agents]
        due, last = self._shared.schedule(as_agent(agents[rows[0]]).every)
        entries, exits = np.empty((2, len(rows), len(bar_data.bars), len(bar_data.times)), bool)
        plans: list[tuple[float, ...]] = []
        for run, (row, agent) in enumerate(agents.items()):
            for symbol, own in enumerate(self._asked(row, signals.compute, agent, bar_data)):
                entries[run, symbol], exits[run, symbol] = own.entries, own.exits
                plans.append(own.plan())
        batch = Batch(
            entries,
            exits,
            np.array(plans, float).reshape(len(rows), len(bar_data.bars), -1),
            measures=np.empty((len(rows), len(MEASURES))),
            orders=np.empty(len(rows), np.int64),
            curves=np.empty((len(rows), last - bar_data.first + 1 if self._job.sliced else 0)),
        )
        levels = np.empty(0) if bar_data.benchmark is None else bar_data.benchmark[bar_data.first :]
        done, span = 0, (last, due, bar_data.bars_a_year, levels)
        while (done := follow_all(broker.ledger, batch, done, *span)) < len(rows):
            broker.grow()
        self.trials.metrics[rows, : len(MEASURES)] = batch.measures
        self.trials.metrics[rows, METRICS.index("decisions")] = np.count_nonzero(due)
        for row, curve in zip(rows, batch.curves, strict=True):
            self._slice(row, curve)
        unfilled = (batch.measures[:, MEASURES.index("fills")] == 0) & (batch.orders > 0)
        return list(itertools.compress(rows, unfilled))

    def _slice(self, row: int, curve: Floats) -> None:
        if self._job.sliced:
            returns = bar_returns(curve)
            edges = slice_edges(len(returns))
            totals = [np.add.reduceat(each, edges[:-1]) for each in (returns, returns**2)]
            self.trials.slices[row, :, : len(edges) - 1] = np.diff(edges), *totals


def _kind(agent: object) -> tuple[type, object]:
    return type(agent), getattr(agent, "every", None)


def run_trials(job: Job, sets: Sequence[Parameters]) -> Trials:
    runner, size = _Runner(job, sets), max(1, _BATCH_CELLS // job.cells)
    with guard():
        for start in range(0, len(sets), size):
            runner.run(range(start, min(start + size, len(sets))))
    return runner.trials


def written(parameters: Parameters) -> str:
    return ", ".join(f"{name}={value}" for name, value in parameters.items())
