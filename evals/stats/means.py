"""Intervals for mean returns. Unlike compounded returns, these add up across parts."""

import importlib
from typing import Any

import numpy as np

from ...sim.market import Floats
from .bootstrap import FEWEST_DAYS, blocks
from .intervals import Interval


def mean_intervals(sums: Floats, weights: Floats, confidence: float) -> list[Interval]:
    """For each of `[series, day]`: its total over that of `weights`, by a block bootstrap."""
    means, days = sums.sum(axis=1) / weights.sum(), len(weights)
    if days < FEWEST_DAYS:
        return [Interval(each) for each in means.tolist()]
    drawn = blocks(days, 0)
    errors = drawn.means(drawn.sums((sums - means[:, None] * weights) / weights.mean()))
    # Few blocks understate the spread, as few observations do.
    widen = _student(drawn.count, confidence) / _student(np.inf, confidence)
    widen *= np.sqrt(drawn.days / (days - drawn.size))
    rank = int(confidence * errors.shape[1])
    return _around(means, widen * np.partition(abs(errors), rank, axis=1)[:, rank])


def batch_intervals(sums: Floats, weights: Floats, confidence: float) -> list[Interval]:
    """The same from `[series, batch]` sums over runs of days, by Student's t over the batches."""
    total, count = weights.sum(axis=1), np.maximum(np.count_nonzero(weights, axis=1), 2)
    means = sums.sum(axis=1) / total
    squares = ((sums - means[:, None] * weights) ** 2).sum(axis=1) * count / (count - 1)
    return _around(means, _student(count, confidence) * np.sqrt(squares) / total)


def _student(count: object, confidence: float) -> Floats:
    special: Any = importlib.import_module("scipy.special")
    return special.stdtrit(np.asarray(count, float) - 1, (1 + confidence) / 2)


def _around(means: Floats, reaches: Floats) -> list[Interval]:
    pairs = zip(means.tolist(), reaches.tolist(), strict=True)
    return [Interval(mean, mean - reach, mean + reach) for mean, reach in pairs]
