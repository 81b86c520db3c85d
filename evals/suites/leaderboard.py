"""From the runs' outcomes to the leaderboard, the verdicts and the pairs."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .. import stats
from ..store.suite_rows import Comparison, LeaderboardRow, SuiteRecord
from .behaviour import agreement
from .entries import BENCHMARK, Cell, Entry, Member, describe
from .outcomes import Performance
from .result import Evaluation
from .thresholds import check

_MOST_REPEATS_PAIRED = 30


class _Field:
    """The `ok` runs by entry and cell, and their tracks, each made once."""

    def __init__(self, members: Sequence[Member]) -> None:
        self.members: dict[Entry, list[Member]] = {}
        self.ok: dict[Entry, dict[Cell, list[Performance]]] = {}
        self.reworded: dict[Entry, dict[Cell, Performance]] = {}
        self.benchmarks: dict[Cell, Performance] = {}
        self._tracks: dict[tuple[Entry | None, frozenset[Cell]], stats.Track] = {}
        for member in members:
            entry, cell, seen = member.entry, member.cell, member.outcome.performance
            self.members.setdefault(entry, []).append(member)
            cells = self.ok.setdefault(entry, {})
            if seen is None:
                continue
            if member.role == "reworded":
                self.reworded.setdefault(entry, {})[cell] = seen
                continue
            cells.setdefault(cell, []).append(seen)
            longest = self.benchmarks.get(cell)
            if seen.benchmark is not None and not (
                longest and len(longest.times) >= len(seen.times)
            ):
                self.benchmarks[cell] = seen
        self.cells = {cell for cells in self.ok.values() for cell in cells}

    def runs(self, entry: Entry) -> list[Performance]:
        return [each for runs in self.ok[entry].values() for each in runs]

    def track(self, entry: Entry | None, within: Iterable[Cell]) -> stats.Track | None:
        """An entry's returns in some cells, or for None the benchmark's."""
        have = self.benchmarks if entry is None else self.ok[entry]
        cells = [cell for cell in within if cell in have]
        key = entry, frozenset(cells)
        if cells and key not in self._tracks:
            if entry is None:
                seen = (self.benchmarks[cell] for cell in cells)
                series = (
                    each.series(each.benchmark) for each in seen if each.benchmark is not None
                )
            else:
                seen = (each for cell in cells for each in self.ok[entry][cell])
                series = (each.series(each.returns) for each in seen)
            self._tracks[key] = stats.track(series)
        return self._tracks.get(key)

    def contestant(self, entry: Entry) -> tuple[stats.Contestant, stats.Track]:
        # Controls count only where the agent has a result: else a lost market would be its edge.
        cells = self.ok[entry]
        # One with no result shares no days with the agent, which therefore cannot be above it.
        nothing = stats.track(pd.Series(np.empty(0), pd.DatetimeIndex([])))
        controls = {each.name: self.track(each, cells) or nothing for each in entry.controls}
        if benchmark := self.track(None, cells):
            controls[BENCHMARK] = benchmark
        timed = ((each, each.timing.returns) for each in self.runs(entry) if each.timing)
        timing = stats.track(each.series(row) for each, rows in timed for row in rows)
        own: Any = self.track(entry, cells)
        return stats.Contestant(own, controls, timing), timing


def score(record: SuiteRecord, members: Sequence[Member], notes: Iterable[str] = ()) -> Evaluation:
    field, alpha = _Field(members), record.alpha
    judged = [entry for entry, cells in field.ok.items() if cells and entry.role == "agent"]
    contests = {entry.name: field.contestant(entry) for entry in judged}
    verdicts = stats.verdicts({name: each[0] for name, each in contests.items()}, alpha=alpha)
    whole = {entry.name for entry, cells in field.ok.items() if cells.keys() == field.cells}
    rivals = {
        name: contestant.runs
        for name, (contestant, _) in contests.items()
        if name in whole and verdicts[name].outcome != "never_traded"
    }
    ranking = stats.pairwise(rivals, alpha=alpha)
    rows: list[LeaderboardRow] = []
    for entry in field.ok:
        row = _standing(entry, field, alpha)
        if verdict := verdicts.get(entry.name):
            row = replace(
                row,
                verdict=verdict.outcome,
                sentence=verdict.sentence,
                p_better=verdict.p_better,
                p_worse=verdict.p_worse,
                more_days=verdict.more_days,
                timing_sharpe=contests[entry.name][1].sharpe,
                tied_for_best=entry.name in ranking.tied_for_best,
            )
        elif entry.role == "agent":
            sentence = f"{entry.name} has no run that ended well, so there is nothing to judge."
            row = replace(row, verdict="failed", sentence=sentence)
        rows.append(row)
    checks = [one for entry, row in zip(field.ok, rows, strict=True) for one in check(entry, row)]
    notes = [*notes, *_cautions(rows, whole)]
    if (benchmark := field.track(None, field.benchmarks)) is not None:
        row = LeaderboardRow(None, BENCHMARK, "control", "benchmark", **_figures(benchmark, alpha))
        rows.append(replace(row, net_return=row.total_return, data=describe([*field.benchmarks])))
        whole |= {BENCHMARK} if field.benchmarks.keys() == field.cells else set[str]()
    comparisons = [
        _comparison("control", name, control, gap, gap.p_value)
        for name, verdict in verdicts.items()
        for control, gap in verdict.differences.items()
        if gap.days
    ] + [
        _comparison("pair", each.first, each.second, each.difference, each.p_value, each.winner)
        for each in ranking.pairs
    ]
    complete = all(member.outcome.status == "ok" for member in members)
    passed = complete and all(each.met for each in checks)
    return Evaluation(
        replace(record, status="ok" if complete else "incomplete", passed=passed),
        tuple(member.row() for member in members),
        _ranked(rows, whole),
        tuple(comparisons),
        tuple(checks),
        tuple(dict.fromkeys(notes)),
    )


def total_cost(members: Iterable[Member]) -> float | None:
    costs = [member.outcome.cost_usd for member in members]
    return None if None in costs else math.fsum(each or 0 for each in costs)


def _comparison(
    kind: Any, first: str, second: str, gap: stats.Difference, p: float, winner: str | None = None
) -> Comparison:
    return Comparison(kind, first, second, gap.value, gap.low, gap.high, gap.days, p, winner)


def _ranked(rows: list[LeaderboardRow], whole: set[str]) -> tuple[LeaderboardRow, ...]:
    ranked = [row for row in rows if row.sharpe is not None and row.name in whole]
    rest = [row for row in rows if row.sharpe is None or row.name not in whole]
    ranked.sort(key=lambda row: -(row.sharpe or 0))
    return (*(replace(row, rank=rank) for rank, row in enumerate(ranked, 1)), *rest)


def _figures(track: stats.Track, alpha: float) -> dict[str, Any]:
    found = stats.intervals(track, confidence=1 - alpha)
    figures: dict[str, Any] = {"days": found.days, "annual_return": found.annual_return.value}
    for name in ("total_return", "sharpe", "max_drawdown"):
        each: stats.Interval = getattr(found, name)
        figures |= {name: each.value, f"{name}_low": each.low, f"{name}_high": each.high}
    return figures


def _standing(entry: Entry, field: _Field, alpha: float) -> LeaderboardRow:
    members = field.members[entry]
    own = [member for member in members if member.role != "reworded"]
    counts = Counter[str]()
    for member in own:
        counts.update(member.outcome.counts)

    def condition(name: str) -> str | None:
        values: list[str] = [getattr(member.outcome, name) or "" for member in own]
        return "; ".join(dict.fromkeys(each for each in values if each)) or None

    row = LeaderboardRow(
        rank=None,
        name=entry.name,
        role=entry.role,
        agent=entry.agent,
        model=entry.model,
        scripted=entry.scripted,
        variant=entry.variant,
        runs=len(own),
        every=condition("every"),
        rulebook=condition("rulebook"),
        masking=condition("masking"),
        data=describe([member.cell for member in own]),
        cutoff=entry.cutoff,
        before_cutoff=any(member.before_cutoff for member in own),
        decisions=counts["decisions"],
        errors=counts["errors"],
        error_rate=counts["errors"] / counts["decisions"] if counts["decisions"] else None,
        vetoes=counts["vetoes"],
        tunes=counts["tunes"],
        twin=entry.twin and entry.twin.name,
        input_tokens=counts["input_tokens"],
        output_tokens=counts["output_tokens"],
        cost_usd=total_cost(members),
        latency=counts["seconds"] / counts["replies"] if counts["replies"] else None,
    )
    if (track := field.track(entry, field.ok[entry])) is None:
        return row
    runs, figures = field.runs(entry), _figures(track, alpha)
    timings = [each.timing for each in runs if each.timing]
    return replace(
        row,
        **figures,
        **_conduct(entry, field),
        ok_runs=len(runs),
        net_return=_net(figures["total_return"], len(track), own),
        exposure=_mean(each.exposure for each in runs),
        turnover=_mean(each.turnover for each in runs),
        timing_exposure=_mean(each.exposure for each in timings),
        timing_turnover=_mean(each.turnover for each in timings),
    )


def _mean(values: Iterable[float | None]) -> float | None:
    known = [each for each in values if each is not None and math.isfinite(each)]
    return math.fsum(known) / len(known) if known else None


def _net(total_return: float, days: int, members: list[Member]) -> float | None:
    """Each run pays for its replies out of its final equity, spread evenly over its days."""
    lost, lived = 0.0, 0
    for member in members:
        price, seen = member.outcome.price, member.outcome.performance
        if seen is None:
            continue
        if price is None:
            return None
        if price >= seen.final_equity > 0:
            return -1.0
        lost += math.log1p(-price / seen.final_equity) if seen.final_equity > 0 else 0
        lived += len(np.unique(seen.times.astype("datetime64[D]")))
    return total_return + (1 + total_return) * math.expm1(lost * days / max(lived, 1))


def _conduct(entry: Entry, field: _Field) -> dict[str, Any]:
    cells = {cell: [each.stances for each in runs] for cell, runs in field.ok[entry].items()}
    reworded = field.reworded.get(entry, {})
    twins = {cell: runs[0] for cell, runs in field.ok[entry.twin].items()} if entry.twin else {}

    def against(others: dict[Cell, Performance]) -> tuple[float | None, float | None]:
        shared = (cell for cell in cells if cell in others)
        return agreement((own, others[cell].stances) for cell in shared for own in cells[cell])

    repeats = (itertools.combinations(own[:_MOST_REPEATS_PAIRED], 2) for own in cells.values())
    count, *sums = np.sum([each.forecasts for each in field.runs(entry)], axis=0).tolist()
    means = [each / count if count else None for each in sums]
    return {
        "repeat_agreement": agreement(itertools.chain.from_iterable(repeats))[0],
        "reword_agreement": against(reworded)[0],
        **dict(zip(("twin_agreement", "twin_kappa"), against(twins), strict=True)),
        "forecasts": int(count),
        **dict(zip(("confidence", "hit_rate", "brier"), means, strict=True)),
    }


def _cautions(rows: list[LeaderboardRow], whole: set[str]) -> Iterable[str]:
    for row in rows:
        if row.scripted:
            yield f"{row.model} is a scripted test double, and no LLM."
        if row.before_cutoff:
            yield (
                f"{row.name} was {row.masking} on prices from before the model's cut-off "
                f"({row.cutoff}), so the model may remember them."
            )
        if 0 < row.ok_runs < row.runs:
            unranked = "" if row.name in whole else " It lacks a market or period, so has no rank."
            yield f"{row.name} is measured on only {row.ok_runs} of its {row.runs} runs.{unranked}"
        elif row.ok_runs and row.name not in whole:
            yield f"{row.name} did not run in every market and period, so it has no rank."
        elif not row.ok_runs and row.role == "control":
            yield f"The control {row.name} has no result, so no agent can be shown to beat it."
