"""The probability of backtest overfitting, by combinatorially symmetric cross-validation."""

import itertools

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...sim.errors import SettingError
from ...sim.market import Floats
from .sharpe import finite, sharpe_ratios

SLICES = 16
_CELLS = 2**16
"""How many splits times trials are ranked at once, so that they stay in the processor's cache."""


def slice_edges(bars: int, slices: int = SLICES) -> NDArray[np.int64]:
    """Where to cut `bars` returns: into an even number of slices, of at least two bars each."""
    return np.linspace(0, bars, min(slices, bars // 4 * 2) + 1).astype(np.int64)


def overfitting_probability(returns: ArrayLike, slices: int = SLICES) -> float | None:
    """How often the trial with the best Sharpe ratio in half the data is below the median in the
    rest, over every way to take half of the `slices`. With no skill it is about 0.5.

    `returns` has a row a bar and a column a trial. None for under two trials or four bars.
    """
    if slices not in range(2, 21, 2):
        raise SettingError(f"Bad value {slices!r} for slices: give an even number from 2 to 20.")
    values = finite(returns, 2)
    edges = slice_edges(len(values), slices)
    sums, squares = (np.add.reduceat(each, edges[:-1]) for each in (values, values**2))
    return overfitting_of_slices(np.diff(edges), sums, squares)


def overfitting_of_slices(bars: NDArray[np.int64], sums: Floats, squares: Floats) -> float | None:
    """`overfitting_probability` from totals: each slice's number of bars and, as `[slice, trial]`,
    the sums of returns and of squared returns.
    """
    slices, trials = len(sums), int(sums.shape[1])
    if slices < 2 or trials < 2:
        return None
    # The halves with the first slice. Each is also tested the other way round.
    others = itertools.combinations(range(1, slices), slices // 2 - 1)
    members = np.array([(0, *each) for each in others])
    halves = np.zeros((len(members), slices))
    np.put_along_axis(halves, members, 1, axis=1)
    below, step = 0.0, max(1, _CELLS // trials)
    for start in range(0, len(halves), step):
        sides: list[Floats] = []
        for half in (halves[start : start + step], 1 - halves[start : start + step]):
            count = (half @ bars)[:, None]
            sides.append(sharpe_ratios(half / count @ sums, half / count @ squares, count))
        for chosen_on, tested_on in (sides, sides[::-1]):
            own = np.take_along_axis(tested_on, chosen_on.argmax(axis=1)[:, None], axis=1)
            # Equal trials can differ in the last bits of a matrix product.
            ahead = np.count_nonzero(tested_on > own + 1e-12, axis=1)
            behind = np.count_nonzero(tested_on < own - 1e-12, axis=1)
            below += float(np.sum(np.sign(ahead - behind) + 1)) / 2
    return below / (2 * len(halves))
