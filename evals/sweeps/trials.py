"""Running parameter sets one after another, and keeping only their figures."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...agents.loading import explain
from ...graphs import prepare
from ...sim import Market, Metrics, Result, Settings, Simulation, TradetrialError, signals
from ...sim.kernel.measure import MEASURES
from ...sim.kernel.records import EQUITY
from ...sim.market import Floats
from ..stats.overfitting import SLICES, slice_edges
from ..stats.tracks import bar_returns
from .grid import Parameters
from .subject import Subject

METRICS = tuple(each.name for each in fields(Metrics))
_FILLS = MEASURES.index("fills")


@dataclass(frozen=True)
class Job:
    """All that a worker needs, besides its parameter sets."""

    subject: Subject
    market: Market
    settings: Settings
    sliced: bool = False
    """Whether to keep what the probability of overfitting needs."""

    def run(self, agent: Any, simulation: Simulation | None = None) -> Result:
        """One full run, as `evals.run` would make it."""
        prepared = prepare(agent, rulebook=self.subject.rulebook)
        return prepared.run(simulation or Simulation(self.market, self.settings))

    def is_compiled(self, agent: Any) -> bool:
        """Whether the kernel can run `agent` from the first bar to the last."""
        per_bar = any(hasattr(agent, name) for name in ("decide", "on_bar", "triggered"))
        waits = "signal" in (self.settings.every, getattr(agent, "every", None))
        ungated = self.subject.rulebook is None or not self.subject.rulebook.rules
        return hasattr(agent, "signals") and ungated and not (per_bar or waits)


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

    def __init__(self, job: Job) -> None:
        self._job = job
        self._shared = Simulation(job.market, job.settings)
        self._schedules: dict[Any, tuple[NDArray[np.bool_], int, int]] = {}

    def run(self, agent: Any, row: Floats) -> tuple[Floats, str | None]:
        """Fill `row` with the metrics, and give the equity curve and why the run failed."""
        simulation, failure = self._shared, None
        if not (self._job.is_compiled(agent) and self._follow(agent, row)):
            simulation = Simulation(self._job.market, self._job.settings)
            result = self._job.run(agent, simulation)
            row[:], failure = np.array(astuple(result.metrics), float), result.failure
        broker = simulation.broker
        bars = broker.account["bar"][0] - simulation.tape.first + 1
        return broker.ledger.curve[EQUITY, :bars], failure

    def _follow(self, agent: Any, row: Floats) -> bool:
        """False if no order filled: it takes a full run to say whether that is a failure."""
        broker, every = self._shared.broker, getattr(agent, "every", None)
        if every not in self._schedules:
            due, last = self._shared.schedule(agent)
            self._schedules[every] = due, last, int(np.count_nonzero(due))
        due, last, row[len(MEASURES)] = self._schedules[every]
        broker.reset()
        signals.trade(broker, signals.compute(agent, broker.tape), due, last)
        broker.finish(row[: len(MEASURES)])
        return row[_FILLS] > 0 or not broker.account["orders"][0]


def run_trials(job: Job, sets: Sequence[Parameters]) -> Trials:
    make, runner = job.subject.maker(), _Runner(job)
    slices = np.zeros((len(sets), 3, SLICES if job.sliced else 0))
    trials = Trials(np.zeros((len(sets), len(METRICS))), [], slices)
    for parameters, row, sums in zip(sets, trials.metrics, slices, strict=True):
        try:
            curve, failure = runner.run(make(parameters), row)
        except TradetrialError as error:
            raise type(error)(f"With {written(parameters)}: {error}") from error
        except Exception as error:
            raise explain(error, f"With {written(parameters)}, the agent") from error
        trials.failures.append(failure)
        if job.sliced:
            returns = bar_returns(curve)
            edges = slice_edges(len(returns))
            totals = [np.add.reduceat(each, edges[:-1]) for each in (returns, returns**2)]
            sums[:, : len(edges) - 1] = np.diff(edges), *totals
    return trials


def written(parameters: Parameters) -> str:
    return ", ".join(f"{name}={value}" for name, value in parameters.items())
