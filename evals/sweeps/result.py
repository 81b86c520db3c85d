"""What a sweep gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ...sim import Result
from ...sim.metrics import COUNTS
from .. import stats
from ..stats.overfitting import overfitting_of_slices
from ..stats.residuals import after_market
from .grid import Parameters, describe_set
from .ranking import ranked
from .runner import METRICS, SetResults, SweepSetup
from .workers import Workers

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

_KEPT_ON_FAILURE = ["fills", "trades", "decisions", "errors"]
_RESERVED = (*METRICS, "failure", "best", "deflated_sharpe", "overfitting", "buy_and_hold")


def column(parameter: str) -> str:
    """A parameter's column, which must not be that of a metric."""
    return f"set_{parameter}" if parameter in _RESERVED else parameter


def parameter_columns(
    sets: Sequence[Parameters | None], names: Sequence[str]
) -> dict[str, list[object]]:
    """A column for each parameter. A set that is None gives None in each."""
    return {column(name): [each and each[name] for each in sets] for name in names}


@dataclass(frozen=True, eq=False, repr=False)
class Sweep:
    """The figures of every parameter set, and the best of them.

    Only `out_of_sample` and `folds` are out of sample. In all else, the best set is chosen and
    measured on the same bars.
    """

    setup: SweepSetup
    sets: Sequence[Parameters]
    results: SetResults
    metric: str
    """What the best set is chosen by."""
    workers: int
    out_of_sample: Result | None = None
    """Of a walk-forward: the one run through all the folds, and the result to quote."""
    folds: pd.DataFrame | None = None
    """Of a walk-forward: each fold's dates, its chosen parameters, and how they did."""

    @property
    def parameters(self) -> list[str]:
        """The columns of `table` that are parameters."""
        return [column(name) for name in self.sets[0]]

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row a parameter set, in the grid's order. A failed run has only its counts."""
        columns: dict[str, object] = {**parameter_columns(self.sets, [*self.sets[0]])}
        failures = pd.Series(self.results.failures, dtype="str")
        failed = failures.notna().to_numpy()
        for name, values in zip(METRICS, self.results.metrics.T, strict=True):
            if name in _KEPT_ON_FAILURE:
                columns[name] = values.astype(np.int64)
            else:
                known = np.where(np.isfinite(values) & ~failed, values, np.nan)
                columns[name] = pd.array(known, "Int64") if name in COUNTS else known
        return pd.DataFrame(columns | {"failure": failures})

    @cached_property
    def order(self) -> list[int]:
        """The rows of `table` from the best down, without those that failed or never traded."""
        return ranked(self.results, self.metric)

    @property
    def best(self) -> Parameters | None:
        """The best set's parameters. None if no set traded and has the metric."""
        return dict(self.sets[self.order[0]]) if self.order else None

    @cached_property
    def best_result(self) -> Result | None:
        """The best set's full run, with its trades and its curve."""
        return None if self.best is None else self.setup.run(self.setup.swept.factory()(self.best))

    @cached_property
    def buy_and_hold(self) -> Result:
        """Buying and holding over the same bars, with the same costs and no rules."""
        best = self.best_result
        return self.setup.buy_and_hold(best and best.equity["time"].iloc[-1])

    @cached_property
    def deflated_sharpe(self) -> float | None:
        """The confidence that the best set earns something beyond its share of the market, given
        how many were tried. In a rising market, any set that is often invested earns something."""
        if self.best_result is None:
            return None
        sharpes = self._in_detail.after_market[self.order]
        sharpes = sharpes[np.isfinite(sharpes)]
        variance = float(sharpes.var(ddof=1)) if len(sharpes) > 1 else 0.0
        runs = self.best_result, self.buy_and_hold
        own, market = (np.asarray(stats.excess_returns_of(each), np.float64) for each in runs)
        return stats.deflated_sharpe(after_market(own, market), len(self.sets), variance)

    @cached_property
    def _in_detail(self) -> SetResults:
        """Unless the sweep had `overfitting=True`, this may run an array strategy's sets again."""
        if self.setup.keeps_slices:
            return self.results
        with Workers(self.workers) as workers:
            return workers.run(replace(self.setup, keeps_slices=True), self.sets)

    @cached_property
    def overfitting(self) -> float | None:
        """How often the best set in half the data is below the median in the other half."""
        slices = self._in_detail.slices[self.order]
        if not len(slices) or (slices[:, 0] != slices[0, 0]).any():
            return None
        bars, sums, squares = slices[:, :, slices[0, 0] > 0].transpose(1, 2, 0).copy()
        return overfitting_of_slices(bars[:, 0].astype(np.int64), sums, squares)

    def plot(
        self, metric: str | None = None, x: str | None = None, y: str | None = None
    ) -> "Figure":
        """A heat map over two parameters, by default the first two that vary. A cell is the
        median over any others. A walk-forward's out-of-sample equity stands above it."""
        from .charts import BestCell, sweep_chart

        best = None
        if self.best is not None:
            best = BestCell(self.order[0], f"the best {self.metric}: {describe_set(self.best)}")
        return sweep_chart(
            self.table,
            self.parameters,
            metric or self.metric,
            x=x,
            y=y,
            best=best,
            out_of_sample=self.out_of_sample,
            folds=self.folds,
        )

    def __repr__(self) -> str:
        size = f"{len(self.sets):,} sets"
        if self.folds is not None:
            return (
                f"Sweep({size}, out of sample over {len(self.folds)} folds: {self.out_of_sample})"
            )
        if self.best is None:
            return f"Sweep({size}, none of which traded and has a {self.metric})"
        score = self.results.metrics[self.order[0], METRICS.index(self.metric)]
        return (
            f"Sweep({size}, best in sample: {describe_set(self.best)}, {self.metric}={score:.4f})"
        )
