"""Does an agent know anything? Tests of its selection and its timing, over all its decisions."""

import importlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from ...sim.market import Floats
from ...sim.times import Times
from .forecasts import Forecasts, ForecastSource

K = TypeVar("K")

SELECTION_SHARE = 0.8
"""Of an agent's level, where it has both tests. Many symbols hold more evidence than one market."""
_FEWEST_WINDOWS, _FEWEST_EFFECTIVE = 10, 4
_LEAST_STANDING = 0.1
_DETECTABLE_ERRORS = 2.5
"""A true mean of this many standard errors is found four times in five, at a level of 5%."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """One run's part in one test. It has a few numbers for each window, and none for a symbol."""

    source: ForecastSource
    starts: Times
    ends: Times
    sums: Floats
    """`[4, window]`, over the symbols: signal times surprise, signal squared, surprise squared,
    and how much of the first is expected without skill."""


@dataclass(frozen=True, eq=False)
class RunEvidence:
    """All that the skill tests need of one run. None where it has nothing to measure."""

    selection: Evidence | None = None
    timing: Evidence | None = None
    standing: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """The first three sums for its standing picks, over all its windows."""


@dataclass(frozen=True)
class SkillTest:
    """One test of one agent."""

    ic: float
    """The correlation of signal and surprise."""
    p_value: float
    """One-sided. It is 1 with too few windows."""
    windows: int
    """Those that overlap count as one."""
    source: str
    """`scores`, `holdings`, or both if its runs differ."""
    detectable: float | None = None
    """The true IC that this test alone would find four times in five. None with too few windows."""


@dataclass(frozen=True)
class Skill:
    """An agent's tests, with p-values that are corrected over all the agents and both tests."""

    shown: bool
    selection: SkillTest | None
    timing: SkillTest | None
    standing_ic: float | None
    """Of the symbols that it had always liked. It has no test, since hindsight gives the same."""


def run_evidence(sources: Sequence[Forecasts]) -> RunEvidence:
    """Each test takes the first of `sources` that has something for it to measure."""
    found = RunEvidence()
    in_open = [each.while_open for each in sources]
    several = [each for each in in_open if (each.known.sum(axis=1) > 1).any()]
    picking = next((each for each in several if each.varies_picks), None)
    if picking:
        signal = picking.without_tilts(_balanced(picking.selection_signal))
        selection = _evidence(picking, signal, picking.selection_surprise, picking.leftover_ic)
        found = replace(found, selection=selection)
    for each in [picking] if picking else several:
        picks = each.standing_picks
        if np.mean(picks**2) > _LEAST_STANDING**2:
            top, own, other, _ = _evidence(each, picks, each.selection_surprise).sums.sum(axis=1)
            found = replace(found, standing=(float(top), float(own), float(other)))
            break
    if timing := next((each for each in sources if each.varies_level), None):
        surprise = timing.timing_surprise[:, None]
        signal = _balanced(timing.timing_signal[:, None])
        found = replace(found, timing=_evidence(timing, signal, surprise - surprise.mean()))
    return found


def _balanced(signal: Floats) -> Floats:
    """Each window's signal is paid back in equal parts over the rest of the run.

    Each column then sums to zero, so a steady drift earns nothing, even if it was known with
    hindsight. Subtracting the run's mean would do that too, but would let the future in.
    """
    return signal - np.cumsum(signal / np.arange(len(signal), 0, -1)[:, None], axis=0)


def _evidence(
    forecasts: Forecasts, signal: Floats, surprise: Floats, leftover_ic: Floats | float = 0.0
) -> Evidence:
    pairs = (signal, surprise), (signal, signal), (surprise, surprise)
    products, signals, surprises = (np.vecdot(one, other) for one, other in pairs)
    sums = np.array([products, signals, surprises, leftover_ic * np.sqrt(signals * surprises)])
    return Evidence(forecasts.source, forecasts.starts, forecasts.ends, sums)


def skill_test(runs: Sequence[Evidence]) -> SkillTest | None:
    """A t-test over the windows of an agent's repeats, markets and periods, with no correction.

    Runs that share a window are averaged in it, and windows that overlap may be correlated in any
    way, so the same days never count twice.
    """
    if not runs:
        return None
    spans = np.concatenate([np.column_stack([each.starts, each.ends]) for each in runs])
    spans, place = np.unique(spans.view(np.int64), return_inverse=True, axis=0)
    sums = np.concatenate([each.sums for each in runs], axis=1)
    means = (np.bincount(place, row) / np.bincount(place) for row in sums)
    products, signals, surprises, leftovers = means
    sizes = signals.sum(), surprises.sum()
    if (ic := correlation(products.sum(), *sizes)) is None:
        return None
    # The spans are in order, so each overlaps those that follow it up to this one.
    reach = spans[:, 0].searchsorted(spans[:, 1])

    def overlapping(values: Floats) -> float:
        """The sum of the products of every two windows that overlap, each with itself too."""
        totals = np.cumsum(values)
        return float(values @ values + 2 * values @ (totals[reach - 1] - totals))

    tested = (signals > 0).astype(float)
    windows = round(tested.sum() ** 2 / overlapping(tested))
    # Where a few windows hold most of the signal, there are only a few observations.
    effective = float(signals.sum() ** 2 / overlapping(signals))
    errors = products - products.sum() * signals / signals.sum()
    variance = max(overlapping(errors), float(errors @ errors))
    source = " and ".join(sorted({each.source for each in runs}, reverse=True))
    if windows < _FEWEST_WINDOWS or effective < _FEWEST_EFFECTIVE or variance <= 0:
        return SkillTest(ic, 1.0, windows, source)
    special: Any = importlib.import_module("scipy.special")
    error = math.sqrt(variance * effective / (effective - 1))
    p_value = float(special.stdtr(effective - 1, (leftovers.sum() - products.sum()) / error))
    needed = leftovers.sum() + _DETECTABLE_ERRORS * error
    return SkillTest(ic, p_value, windows, source, correlation(needed, *sizes))


def correlation(product: float, own: float, other: float) -> float | None:
    """From the sums of the products and of the squares. None if either side is always 0."""
    return float(product / math.sqrt(own * other)) if own * other > 1e-12 else None


def skills(agents: Mapping[K, Sequence[RunEvidence]], alpha: float = 0.05) -> dict[K, Skill]:
    """Test each agent on its runs. The chance of any false `shown` is at most `alpha`."""
    tests: dict[tuple[K, str], SkillTest] = {}
    weights: dict[tuple[K, str], float] = {}
    for name, runs in agents.items():
        own = {
            "selection": skill_test([each.selection for each in runs if each.selection]),
            "timing": skill_test([each.timing for each in runs if each.timing]),
        }
        shares = {"selection": SELECTION_SHARE, "timing": 1 - SELECTION_SHARE}
        for kind, test in own.items():
            if test:
                tests[name, kind] = test
                weights[name, kind] = shares[kind] if all(own.values()) else 1.0
    # Holm's steps, with weights.
    left, highest = math.fsum(weights.values()), 0.0
    for key in sorted(tests, key=lambda key: tests[key].p_value / weights[key]):
        highest = min(1.0, max(highest, tests[key].p_value * max(1.0, left / weights[key])))
        tests[key], left = replace(tests[key], p_value=highest), left - weights[key]
    found: dict[K, Skill] = {}
    for name, runs in agents.items():
        selection, timing = tests.get((name, "selection")), tests.get((name, "timing"))
        shown = any(each and each.p_value <= alpha for each in (selection, timing))
        standing = (math.fsum(each.standing[part] for each in runs) for part in range(3))
        found[name] = Skill(shown, selection, timing, correlation(*standing))
    return found
