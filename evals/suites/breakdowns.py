"""Each agent's results by period, year, market, regime and symbol, beside buy-and-hold's."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from ...sim.market import Floats, Market
from ..stats import Interval
from ..stats.bootstrap import FEWEST_DAYS
from ..stats.means import batch_intervals, mean_intervals
from ..stats.regimes import REGIMES, Regimes
from ..stats.tracks import growth_terms, mean_growth
from ..store.suite_rows import Breakdown, BreakdownKind
from .attribution import RowParts, attribute, interval_columns, parts_by_row
from .markets import MarketPeriod
from .result import Evaluation
from .return_parts import ReturnParts, SymbolBatches
from .rows import RowRun, RowSpec

_FIGURES = ("mean_return", "buy_and_hold", "excess")
_MOST_BATCHES = 128
_SUMS = range(8)
_WEIGHT, _RETURN, _HELD, _OPEN, _EXPOSURE = _SUMS[:5]
_GROWTH = slice(5, None)


@dataclass(frozen=True, eq=False)
class _Stretch:
    """Some runs' share of a row's days."""

    span: slice
    sums: Floats
    """`[figure, day]`. Buy-and-hold's return is NaN if it has no result."""


def with_breakdowns(found: Evaluation, runs: Sequence[RowRun]) -> Evaluation:
    """`found` with its attribution and its breakdowns, in the order of its leaderboard."""
    places = {row.name: at for at, row in enumerate(found.rows)}
    rows = dict(sorted(parts_by_row(runs).items(), key=lambda each: places[each[0].name]))
    alpha = found.record.alpha
    attributions, breakdowns = tuple(attribute(rows, alpha)), tuple(_break_down(rows, alpha))
    return replace(found, attributions=attributions, breakdowns=breakdowns)


def _break_down(rows: Mapping[RowSpec, RowParts], alpha: float) -> Iterator[Breakdown]:
    regimes = cache(Regimes)
    for row, own in rows.items():
        if row.role != "agent":
            continue
        held = _buy_and_hold(row, rows)
        stretches = {w: _stretch(own, runs, held.get(w)) for w, runs in own.runs.items()}
        groups: dict[BreakdownKind, Mapping[str, Sequence[_Stretch]]] = {
            "period": _by_period(stretches),
            "year": _by_year(own, _joined([*stretches.values()])),
            "market": _by_market(stretches),
            "regime": _by_regime(own, stretches, regimes),
        }
        for kind, labelled in groups.items():
            for label, group in labelled.items():
                if (sums := _joined(group).sums)[_WEIGHT].any():
                    yield _measured(row.name, kind, label, sums, own.days_a_year, alpha)
        yield from _by_symbol(row.name, own, held, alpha)


def _buy_and_hold(
    row: RowSpec, rows: Mapping[RowSpec, RowParts]
) -> dict[MarketPeriod, ReturnParts]:
    """The runs of the row's own control, which paid the same costs."""
    for each in (*row.controls, row):
        if each.agent == "buy_and_hold" and each in rows:
            return {where: runs[0] for where, runs in rows[each].runs.items()}
    return {}


def _stretch(row: RowParts, runs: list[ReturnParts], held: ReturnParts | None) -> _Stretch:
    span = row.span(runs)
    days = row.days[span]
    sums = np.zeros((len(_SUMS), len(days)))
    for run in runs:
        at = days.searchsorted(run.days)
        sums[_WEIGHT, at[0] : at[-1] + 1] += 1
        returns = np.bincount(at - at[0], run.returns).astype(float)
        sums[_GROWTH, at[0] : at[-1] + 1] += growth_terms(returns)
        for figure, values in (_RETURN, run.returns), (_EXPOSURE, run.exposure):
            sums[figure, at] += values
        sums[_OPEN, at] += 1
    if held is None:
        sums[_HELD] = np.nan
    else:
        shared = np.isin(held.days, days, assume_unique=True)
        sums[_HELD, days.searchsorted(held.days[shared])] = held.returns[shared]
        sums[_HELD] *= sums[_WEIGHT]
    return _Stretch(span, sums / row.under_way[span])


def _joined(stretches: Sequence[_Stretch]) -> _Stretch:
    first, stop = min(s.span.start for s in stretches), max(s.span.stop for s in stretches)
    sums = np.zeros((len(_SUMS), stop - first))
    for each in stretches:
        sums[:, each.span.start - first : each.span.stop - first] += each.sums
    return _Stretch(slice(first, stop), sums)


def _by_period(stretches: dict[MarketPeriod, _Stretch]) -> dict[str, list[_Stretch]]:
    """Markets with other holidays begin the same period on other days."""
    asked: dict[object, list[MarketPeriod]] = {}
    for where in stretches:
        asked.setdefault((where.start, where.end), []).append(where)
    found: dict[str, list[_Stretch]] = {}
    for own in asked.values():
        label = f"{min(w.first for w in own).date()} to {max(w.last for w in own).date()}"
        found.setdefault(label, []).extend(stretches[where] for where in own)
    return dict(sorted(found.items()))


def _by_market(stretches: dict[MarketPeriod, _Stretch]) -> dict[str, list[_Stretch]]:
    found: dict[str, list[_Stretch]] = {}
    for where, each in stretches.items():
        found.setdefault(where.name, []).append(each)
    return found


def _by_year(row: RowParts, whole: _Stretch) -> dict[str, list[_Stretch]]:
    years, starts = np.unique(row.days.astype("datetime64[Y]"), return_index=True)
    spans = map(slice, starts.tolist(), [*starts[1:].tolist(), len(row.days)])
    return {str(y): [_Stretch(s, whole.sums[:, s])] for y, s in zip(years, spans, strict=True)}


def _by_regime(
    row: RowParts, stretches: dict[MarketPeriod, _Stretch], regimes: Callable[[Market], Regimes]
) -> dict[str, list[_Stretch]]:
    sums = np.zeros((len(REGIMES), len(_SUMS), len(row.days)))
    for where, each in stretches.items():
        days = np.arange(len(row.days))[each.span]
        sums[regimes(where.market).on(row.days[days]), :, days] += each.sums.T
    whole = slice(0, len(row.days))
    return {name: [_Stretch(whole, each)] for name, each in zip(REGIMES, sums, strict=True)}


def _measured(
    name: str, kind: BreakdownKind, label: str, sums: Floats, days_a_year: float, alpha: float
) -> Breakdown:
    sums = sums[:, sums[_WEIGHT] > 0]
    own, held, totals = sums[_RETURN], sums[_HELD], sums.sum(axis=1).tolist()
    series = np.array([own] if math.isnan(totals[_HELD]) else [own, held, own - held])
    found = mean_intervals(series * days_a_year, sums[_WEIGHT], 1 - alpha)
    growth = np.average(mean_growth(sums[_GROWTH], sums[_WEIGHT]), weights=sums[_WEIGHT])
    return Breakdown(
        name,
        kind,
        label,
        days=int(np.count_nonzero(sums[_OPEN])),
        total_return=math.expm1(growth * len(own)),
        exposure=totals[_EXPOSURE] / totals[_OPEN] if totals[_OPEN] else None,
        **interval_columns(zip(_FIGURES, found, strict=False)),
    )


def _by_symbol(
    name: str, row: RowParts, held: Mapping[MarketPeriod, ReturnParts], alpha: float
) -> Iterator[Breakdown]:
    """What each symbol added to the yearly return of the runs that could trade it."""
    batches = [each.by_symbol for each in row.every_run]
    index = {s: at for at, s in enumerate(dict.fromkeys(s for b in batches for s in b.symbols))}
    width, starts = _common_batches(batches)
    sums = np.zeros((3, len(index), len(starts)))
    traded = np.zeros((len(index), len(row.days)), bool)
    for where, runs in row.runs.items():
        symbols = np.array([index[each] for each in where.market.symbols])[:, None]
        for run in runs:
            own, control = run.by_symbol, held.get(where)
            places = symbols, starts.searchsorted(own.starts // width * width)
            alike = control and np.array_equal(control.days, run.days)
            added = own.years, own.sums, control.by_symbol.sums if control and alike else np.nan
            for total, values in zip(sums, added, strict=True):
                np.add.at(total, places, np.broadcast_to(values, own.sums.shape))
            traded[symbols, row.days.searchsorted(run.days)] = True
    years, returns, control = sums
    found = [batch_intervals(s, years, 1 - alpha) for s in (returns, control, returns - control)]
    for symbol, days, *figures in zip(index, traded.sum(axis=1).tolist(), *found, strict=True):
        known = [each for each in figures if not math.isnan(each.value)]
        shown = known if days >= FEWEST_DAYS else [Interval(each.value) for each in known]
        yield Breakdown(
            name, "symbol", symbol, days, **interval_columns(zip(_FIGURES, shown, strict=False))
        )


def _common_batches(batches: list[SymbolBatches]) -> tuple[int, NDArray[np.int64]]:
    """The width and the first days of batches that hold those of every run whole."""
    width, starts = max(b.width for b in batches), np.concatenate([b.starts for b in batches])
    while len(starts := np.unique(starts // width * width)) > _MOST_BATCHES:
        width *= 2
    return width, starts
