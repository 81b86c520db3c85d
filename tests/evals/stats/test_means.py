import numpy as np
import pytest
from scipy import stats

from tradetrial.evals.stats.means import batch_intervals, mean_intervals


@pytest.mark.parametrize("days", [25, 250])
def test_intervals_cover_the_true_mean_of_fat_tailed_returns_95_times_in_100(days):
    random = np.random.default_rng(days)
    swings = np.exp(0.5 * np.sin(np.arange(days) / 15 + random.uniform(0, 7, (1000, 1))))
    returns = 0.001 + 0.01 * swings * random.standard_t(4, (1000, days))
    found = mean_intervals(returns, np.ones(days), 0.95)
    assert 0.93 <= np.mean([each.low <= 0.001 <= each.high for each in found]) <= 0.98


def test_equal_batches_give_students_interval():
    sums = np.random.default_rng(0).normal(size=16)
    [found] = batch_intervals(sums[None], np.ones((1, 16)), 0.9)
    expected = stats.ttest_1samp(sums, 0).confidence_interval(0.9)
    assert (found.low, found.high) == pytest.approx(tuple(expected))


def test_under_20_days_give_no_interval():
    [found] = mean_intervals(np.ones((1, 19)), np.full(19, 0.5), 0.95)
    assert (found.value, found.low, found.high) == (2, None, None)
