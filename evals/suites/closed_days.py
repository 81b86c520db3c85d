"""The days at the ends of a period on which only crypto trades, such as 1 January."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ...sim import calendar
from .rows import RowRun, RowSpec

_LONGEST_HOLIDAY = pd.Timedelta(days=5)


def with_closed_days(runs: Sequence[RowRun]) -> list[RowRun]:
    """The runs, with those of stocks in cash on the days that their row's crypto has beyond them.

    `stats.track` counts the closed days within a run, and cannot know of those around it.
    """
    markets = {run.market_period.market for run in runs}
    all_week = {market for market in markets if calendar.trades_every_day(market.times)}
    spans: dict[RowSpec, set[tuple[pd.Timestamp, pd.Timestamp]]] = {}
    for run in runs:
        where, seen = run.market_period, run.outcome.performance
        if where.market in all_week and seen:
            first = pd.Timestamp(seen.times[0])
            spans.setdefault(run.row, set()).add((first, where.last))

    def padded(run: RowRun) -> RowRun:
        where, outcome = run.market_period, run.outcome
        if where.market in all_week or outcome.performance is None:
            return run
        begins = pd.Timestamp(outcome.performance.times[0])
        for first, last in sorted(spans.get(run.row, ())):
            if max(abs(first - where.first), abs(last - where.last)) <= _LONGEST_HOLIDAY:
                ends = pd.DatetimeIndex([first] * (first < begins) + [last] * (last > where.last))
                in_cash = np.append(outcome.in_cash, ends.to_numpy("datetime64[us]"))
                interest = np.append(outcome.interest, np.zeros(len(ends)))
                return replace(run, outcome=replace(outcome, in_cash=in_cash, interest=interest))
        return run

    return [padded(run) for run in runs]
