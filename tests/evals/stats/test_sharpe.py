import math

import numpy as np
import pytest
import scipy

from tradetrial.evals.stats import (
    Moments,
    deflated_sharpe,
    expected_best_sharpe,
    minimum_track_record,
    probabilistic_sharpe,
)
from tradetrial.sim import DataError, SettingError


def test_deflated_sharpe_gives_the_figures_of_bailey_and_lopez_de_prado_2014():
    seen = Moments(2.5 / math.sqrt(250), 1250, skew=-3, kurtosis=10)
    assert expected_best_sharpe(100, 0.5 / 250) == pytest.approx(0.113172, abs=1e-6)
    assert deflated_sharpe(seen, 100, 0.5 / 250) == pytest.approx(0.900397, abs=1e-6)
    assert deflated_sharpe(seen, 46, 0.5 / 250) == pytest.approx(0.950502, abs=1e-6)


def test_probabilistic_sharpe_gives_their_figures_of_2012():
    assert probabilistic_sharpe(Moments(0.458, 24)) == pytest.approx(0.981675, abs=1e-6)
    skewed = Moments(0.458, 24, -2.448, 10.164)
    assert probabilistic_sharpe(skewed) == pytest.approx(0.913361, abs=1e-6)


@pytest.mark.parametrize(("bars_a_year", "years"), [(252, 2.73), (52, 2.83), (12, 3.24)])
def test_minimum_track_record_gives_their_years(bars_a_year, years):
    root = math.sqrt(bars_a_year)
    bars = minimum_track_record(Moments(2 / root, 100), benchmark=1 / root)
    assert round(bars / bars_a_year, 2) == years


def test_the_moments_of_a_series_are_those_that_scipy_gives():
    returns = np.random.default_rng(0).gamma(2, 0.01, 500) - 0.015
    seen = Moments.of(returns)
    assert seen.sharpe == pytest.approx(scipy.stats.tmean(returns) / scipy.stats.tstd(returns))
    assert seen.skew == pytest.approx(scipy.stats.skew(returns))
    assert seen.kurtosis == pytest.approx(scipy.stats.kurtosis(returns, fisher=False))
    assert deflated_sharpe(returns, 1, 0.0) == probabilistic_sharpe(seen)


@pytest.mark.parametrize("returns", [[], [0.01], [0.0] * 30, [0.006] * 26])
def test_returns_with_no_sharpe_ratio_give_none(returns):
    assert probabilistic_sharpe(returns) is None
    assert minimum_track_record(returns) is None


def test_no_record_is_long_enough_to_show_what_is_not_so():
    assert minimum_track_record(Moments(0.01, 100), benchmark=0.02) is None


def test_bad_input_is_named():
    with pytest.raises(DataError, match="none missing"):
        probabilistic_sharpe([0.01, math.nan, 0.02])
    with pytest.raises(SettingError, match="95 for confidence"):
        minimum_track_record([0.01, 0.02], confidence=95)
    with pytest.raises(SettingError, match="at least one trial"):
        expected_best_sharpe(0, 1.0)
