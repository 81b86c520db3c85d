"""Each row's alpha and loadings against the factor files of a suite."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np
import pandas as pd

from ...sim.data.factors import Factors
from ...sim.errors import DataError
from .. import stats
from ..stats.factor_alpha import FactorFit, factor_fit
from ..store.suite_rows import FactorTerm, LeaderboardRow
from .names import BENCHMARK
from .rows import RowRun

_Returns = list[tuple[RowRun, "pd.Series[float]"]]


class FactorFits:
    """The regression of each row that traded. With no `factors` there are none."""

    def __init__(self, runs: Sequence[RowRun], factors: Factors | None, alpha: float) -> None:
        self._fits: dict[str, FactorFit] = {}
        self.notes: list[str] = []
        if factors is None:
            return
        refused: dict[str, list[str]] = {}
        for name, own in _returns_by_row(runs).items():
            try:
                self._fits[name] = _fit(own, factors, 1 - alpha)
            except DataError as cause:
                refused.setdefault(str(cause), []).append(name)
        dates = f"The factors run from {factors.dates[0]} to {factors.dates[-1]}."
        for cause, names in refused.items():
            more = f", nor have {len(names) - 1} more" * (len(names) > 1)
            self.notes.append(f"{names[0]} has no factor alpha{more}: {cause}. {dates}")
        self.notes += self._on_cash(runs, factors)

    @property
    def terms(self) -> tuple[FactorTerm, ...]:
        """The rows of the table `factors`."""
        return tuple(
            FactorTerm(name, factor, **asdict(term))
            for name, fit in self._fits.items()
            for factor, term in [("alpha", fit.alpha), *fit.loadings.items()]
        )

    def added_to(self, row: LeaderboardRow) -> LeaderboardRow:
        """The row with its factor alpha, if it has one."""
        if (fit := self._fits.get(row.name)) is None:
            return row
        return replace(
            row,
            factor_alpha=fit.alpha.value,
            factor_alpha_low=fit.alpha.low,
            factor_alpha_high=fit.alpha.high,
            factor_alpha_p=fit.alpha.p_value,
            factor_r_squared=fit.r_squared,
            factor_days=fit.days,
        )

    def _on_cash(self, runs: Sequence[RowRun], factors: Factors) -> list[str]:
        if not self._fits:
            return []
        if factors.risk_free is None:
            return ["The factors have no column RF, so alpha includes the risk-free rate."]
        rate = max(each.risk_free for each in self._fits.values())
        if rate < 0.0005 or all(run.market_period.market.risk_free for run in runs):
            return []
        return [
            f"Alpha is measured over the factors' RF, {rate:.1%} a year, but cash earned nothing."
            " Give the same file as --risk-free to let it earn that."
        ]


def _returns_by_row(runs: Sequence[RowRun]) -> dict[str, _Returns]:
    found: dict[str, _Returns] = {}
    benchmarks: dict[object, tuple[RowRun, pd.Series[float]]] = {}
    traded: set[str] = set()
    for run in runs:
        seen = run.outcome.performance
        if run.role != "reworded" and len(returns := run.outcome.series()):
            found.setdefault(run.row.name, []).append((run, returns))
            traded.update([run.row.name] if seen and seen.turnover else [])
        if seen and seen.benchmark is not None:
            own = run, seen.series(seen.benchmark)
            longest = benchmarks.setdefault(run.market_period, own)
            benchmarks[run.market_period] = max(longest, own, key=lambda each: len(each[1]))
    found = {name: own for name, own in found.items() if name in traded}
    return found | ({BENCHMARK: [*benchmarks.values()]} if benchmarks else {})


def _fit(own: _Returns, factors: Factors, confidence: float) -> FactorFit:
    track = stats.track(returns for _, returns in own)
    spans: list[tuple[np.datetime64, np.datetime64]] = []
    for run, returns in own:
        times = run.market_period.market.times
        first, last = returns.index.to_numpy("datetime64[us]")[[0, -1]]
        # The first return starts at the bar before its own.
        start = times[int(times.searchsorted(np.datetime64(first, "us"))) - 1]
        spans.append((np.datetime64(start, "D"), np.datetime64(last, "D")))
    return factor_fit(track.days.astype("datetime64[D]"), track.mean, spans, factors, confidence)
