import itertools

import numpy as np
import pytest
import scipy

from tradetrial.evals.stats import overfitting_probability
from tradetrial.sim import SettingError


def noise(seed, bars=480, trials=20):
    return np.random.default_rng(seed).normal(0, 0.01, (bars, trials))


def by_the_book(returns, slices):
    """Rebuild each half, and count the negative logits of the chosen trial's rank."""
    parts, logits = np.split(returns, slices), []
    for chosen in itertools.combinations(range(slices), slices // 2):
        inside = np.vstack([parts[each] for each in chosen])
        outside = np.vstack([parts[each] for each in range(slices) if each not in chosen])
        best = np.argmax(inside.mean(axis=0) / inside.std(axis=0))
        rank = scipy.stats.rankdata(outside.mean(axis=0) / outside.std(axis=0))[best] / (
            returns.shape[1] + 1
        )
        logits.append(np.log(rank / (1 - rank)))
    return np.mean(np.array(logits) < 0)


@pytest.mark.parametrize(("seed", "slices"), [(0, 2), (1, 6), (2, 8), (3, 10)])
def test_it_equals_the_method_done_step_by_step(seed, slices):
    returns = noise(seed)
    assert overfitting_probability(returns, slices) == pytest.approx(by_the_book(returns, slices))


def test_choosing_among_noise_overfits_half_the_time():
    found = [overfitting_probability(noise(seed), 8) for seed in range(100)]
    assert np.mean(found) == pytest.approx(0.5, abs=0.06)


def test_a_real_edge_does_not_overfit():
    returns = noise(0)
    returns[:, 7] += 0.005
    assert overfitting_probability(returns) == 0


def test_equal_trials_are_neither_above_nor_below_their_median():
    assert overfitting_probability(np.tile(noise(0, trials=1), 9)) == 0.5


@pytest.mark.parametrize("shape", [(100, 1), (3, 5), (0, 5)])
def test_too_little_to_split_gives_none(shape):
    assert overfitting_probability(noise(0, *shape)) is None


def test_slices_must_make_two_equal_halves():
    with pytest.raises(SettingError, match="even number"):
        overfitting_probability(noise(0), 7)
