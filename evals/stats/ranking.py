"""Models and ablations against each other, with a correction for the number of comparisons."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .bootstrap import Difference, sharpe_difference
from .sharpe import require_probability
from .tracks import Runs, track


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction. Rejecting those at or under a level keeps the chance of any false
    rejection under that level, however the tests depend on each other."""
    adjusted, floor = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[index] = floor = min(1.0, max(floor, (len(p_values) - rank) * p_values[index]))
    return adjusted


@dataclass(frozen=True)
class Pair:
    """The test of one agent's Sharpe ratio against another's."""

    first: str
    second: str
    difference: Difference
    """The first's Sharpe ratio less the second's."""
    p_value: float
    """Two-sided, and corrected over all the pairs."""
    winner: str | None
    """None when the data cannot tell them apart."""


@dataclass(frozen=True)
class Ranking:
    """Agents in order of Sharpe ratio, with a test of every pair."""

    order: tuple[str, ...]
    """From the highest Sharpe ratio down."""
    pairs: tuple[Pair, ...]
    tied_for_best: tuple[str, ...]
    """Those that lose no pair."""


def pairwise(agents: Mapping[str, Runs], *, alpha: float = 0.05, seed: int = 0) -> Ranking:
    """Compare every two agents on the days that they share."""
    require_probability("alpha", alpha)
    tracks = {name: track(runs) for name, runs in agents.items()}
    order = sorted(tracks, key=lambda name: -(tracks[name].sharpe or 0))
    names = list(itertools.combinations(order, 2))
    gaps = [
        sharpe_difference(tracks[first], tracks[second], confidence=1 - alpha, seed=seed)
        for first, second in names
    ]
    pairs: list[Pair] = []
    beaten: set[str] = set()
    for two, gap, p_value in zip(names, gaps, holm([each.p_value for each in gaps]), strict=True):
        ahead, behind = two if gap.value > 0 else two[::-1]
        pairs.append(Pair(*two, gap, p_value, ahead if p_value <= alpha else None))
        if p_value <= alpha:
            beaten.add(behind)
    return Ranking(tuple(order), tuple(pairs), tuple(each for each in order if each not in beaten))
