"""Random timing across runs. A draw from a run's own past would copy the choice to hold in it.

It is worked out once all the runs have ended, so the order in which they end does not matter.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...sim import Simulation
from ...sim.times import has_time_of_day
from ..runs.plan import Plan
from .outcomes import Performance
from .random_timing import Moves, random_timing, timing_seed
from .rows import RowRun

_PERIODS = 3
"""How many earlier periods of each market are followed. More would lose the row's exposure."""
_LEAST_LENGTH = 2 / 3
"""A draw gets about this far into the run that it follows. Beyond its end there is no trade."""


@dataclass(frozen=True, eq=False)
class _ScoredRun:
    """An agent's run that has returns."""

    run: RowRun
    plan: Plan
    seen: Performance

    @cached_property
    def start(self) -> np.datetime64:
        return self.seen.times[0]

    @cached_property
    def bars(self) -> int:
        """As it was planned, even if it stopped early."""
        return len(self.seen.times) + len(self.run.outcome.in_cash)

    @cached_property
    def symbols(self) -> tuple[str, ...]:
        return self.plan.market.symbols


def with_timing_across_runs(runs: Sequence[RowRun]) -> list[RowRun]:
    """The runs, with draws that follow other runs of their row wherever there are some."""
    groups: dict[object, list[_ScoredRun]] = {}
    for run in runs:
        if run.plan and (seen := run.outcome.performance) and seen.timing:
            kind = run.row, len(run.plan.market.symbols), has_time_of_day(seen.times)
            groups.setdefault(kind, []).append(_ScoredRun(run, run.plan, seen))
    redrawn: dict[RowRun, RowRun] = {}
    for group in groups.values():
        group.sort(key=lambda each: (each.start, each.symbols, each.bars, each.run.repeat))
        earlier: dict[object, list[_ScoredRun]] = {}
        for own in group:
            if (span := (own.start, own.bars)) not in earlier:
                earlier[span] = _earlier(own, group)
            others = earlier[span] or _beside(own, group)
            sources = [each.seen.moves for each in others if each.seen.moves]
            # Only those that traded little would be no fair sample of the agent.
            if sources and len(sources) == len(others):
                redrawn[own.run] = _following(own, sources)
    return [redrawn.get(run, run) for run in runs]


def _earlier(own: _ScoredRun, group: list[_ScoredRun]) -> list[_ScoredRun]:
    """The runs of each market's last periods before that of `own`."""
    markets: dict[tuple[str, ...], dict[np.datetime64, list[_ScoredRun]]] = {}
    for each in group:
        # Whether a portfolio's moves are kept is known only when its run has ended.
        known = each.start if len(own.symbols) == 1 else each.seen.times[-1]
        if known < own.start and each.bars >= _LEAST_LENGTH * own.bars:
            markets.setdefault(each.symbols, {}).setdefault(each.start, []).append(each)
    latest = (runs for periods in markets.values() for runs in [*periods.values()][-_PERIODS:])
    return [each for runs in latest for each in runs]


def _beside(own: _ScoredRun, group: list[_ScoredRun]) -> list[_ScoredRun]:
    """Other symbols' runs in the same period. They share its choice, so earlier ones come first."""
    if len(own.symbols) > 1:
        return []
    alike = (each for each in group if each.bars >= _LEAST_LENGTH * own.bars)
    return [each for each in alike if each.start == own.start and each.symbols != own.symbols]


def _following(own: _ScoredRun, sources: list[Moves]) -> RowRun:
    """The run with as many draws as before, in its own market and broker."""
    plan, seen = own.plan, own.seen
    count = len(seen.timing.returns) if seen.timing else 0
    seed = timing_seed(own.symbols, plan.repeat)
    chosen = random.Random(f"{seed} {own.start}").sample(sources, min(count, len(sources)))
    broker = Simulation(plan.market, plan.settings).broker
    timing = random_timing(chosen, broker, len(seen.times) + 1, count, seed)
    outcome = replace(own.run.outcome, performance=replace(seen, timing=timing))
    return replace(own.run, outcome=outcome)
