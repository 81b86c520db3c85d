"""Each row's yearly return, split by its source."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ...sim.market import Floats
from ..stats import Interval
from ..stats.means import mean_intervals
from ..stats.styles import STYLES
from ..stats.tracks import days_a_year
from ..store.suite_rows import AttributionRow, GateBasis
from .markets import MarketPeriod
from .return_parts import ReturnParts
from .rows import RowRun, RowSpec

_LEAST_EXACT_FIRST: tuple[GateBasis, ...] = ("unknown", "fixed", "exact", "idle")


class RowParts:
    """The parts of a row's runs, on the days that any of them has.

    Each day is the mean of the runs under way, and one whose market is closed earns nothing.
    """

    def __init__(self, runs: dict[MarketPeriod, list[ReturnParts]]) -> None:
        self.runs = runs
        self.every_run = [each for own in runs.values() for each in own]
        self.days = np.unique(np.concatenate([each.days for each in self.every_run]))
        self.days_a_year = days_a_year(self.days.astype("datetime64[us]"))
        self.under_way = np.zeros(len(self.days))
        for each in self.every_run:
            self.under_way[self.span([each])] += 1

    def span(self, runs: Sequence[ReturnParts]) -> slice:
        """The days from the first of these runs to the last."""
        ends = min(each.days[0] for each in runs), max(each.days[-1] for each in runs)
        first, last = self.days.searchsorted(ends).tolist()
        return slice(first, last + 1)

    def daily_parts(self) -> tuple[float, dict[str, Floats]]:
        """The mean exposure of the proposals, and each part's return on each day."""
        places = [self.days.searchsorted(each.days) for each in self.every_run]
        names = dict.fromkeys(name for each in self.every_run for name in each.parts)
        parts = {name: np.zeros(len(self.days)) for name in ("market", *names)}
        invested = weight = 0.0
        for run, at in zip(self.every_run, places, strict=True):
            share = 1 / self.under_way[at]
            invested, weight = invested + run.proposed_exposure @ share, weight + share.sum()
            for name, returns in {"market": run.market, **run.parts}.items():
                parts[name][at] += returns * share
        # One mean for the whole row. Each run's own would be high just where its market rose, so
        # over many short runs a trend follower on pure noise would be shown to time badly.
        exposure = float(invested / weight)
        parts["market"] *= exposure
        parts["timing"] -= parts["market"]
        return exposure, parts


def parts_by_row(runs: Iterable[RowRun]) -> dict[RowSpec, RowParts]:
    """The parts of each row that has a result."""
    found: dict[RowSpec, dict[MarketPeriod, list[ReturnParts]]] = {}
    for run in runs:
        if (parts := run.outcome.parts) and run.role != "reworded":
            found.setdefault(run.row, {}).setdefault(run.market_period, []).append(parts)
    return {row: RowParts(own) for row, own in found.items()}


def attribute(rows: dict[RowSpec, RowParts], alpha: float) -> Iterator[AttributionRow]:
    """A row of `attribution` for each."""
    for row, own in rows.items():
        exposure, parts = own.daily_parts()
        parts["total"] = np.sum(list(parts.values()), axis=0)
        if tilts := [parts[name] for name in STYLES if name in parts]:
            parts["styles"] = np.sum(tilts, axis=0)
        basis = _LEAST_EXACT_FIRST[min(_LEAST_EXACT_FIRST.index(r.gate) for r in own.every_run)]
        if basis == "idle":
            parts["gate"] = np.zeros(len(own.days))
        yearly = np.array(list(parts.values())) * own.days_a_year
        found = mean_intervals(yearly, np.ones(len(own.days)), 1 - alpha)
        figures = interval_columns(zip(parts, found, strict=True))
        if figures["costs_high"] is not None:
            figures["costs_high"] = min(figures["costs_high"], max(figures["costs"], 0.0))
        yield AttributionRow(row.name, len(own.days), exposure, basis, **figures)


def interval_columns(intervals: Iterable[tuple[str, Interval]]) -> dict[str, Any]:
    """Each figure under its name, with `_low` and `_high` beside it."""
    columns: dict[str, Any] = {}
    for name, each in intervals:
        columns |= {name: each.value, f"{name}_low": each.low, f"{name}_high": each.high}
    return columns
