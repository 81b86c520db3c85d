from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from tradetrial.agents.strategies import cash, random, sma_cross
from tradetrial.evals.stats import intervals, returns_of, track
from tradetrial.sim import DataError, backtest, sample


def daily(values, start="2020-01-06"):
    return pd.Series(values, pd.bdate_range(start, periods=len(values)), dtype=float)


def test_one_run_has_the_figures_of_its_own_metrics():
    result = backtest(sma_cross(), sample(), start="2008", end="2011")
    found = intervals(result)
    for name in ("total_return", "annual_return", "sharpe", "max_drawdown"):
        interval = getattr(found, name)
        assert interval.value == pytest.approx(getattr(result.metrics, name), rel=1e-9)
        assert interval.low < interval.value < interval.high


def test_overlapping_periods_are_averaged_and_add_only_their_new_days():
    pooled = track([daily([0.01, 0.02, 0.03]), daily([0.05, 0.07], "2020-01-08")])
    assert pooled.mean == pytest.approx([0.01, 0.02, 0.04, 0.07])
    assert np.expm1(pooled.paths) == pytest.approx(
        np.array([[0.01, 0.02, 0.03, 0.07], [0.01, 0.02, 0.05, 0.07]])
    )


def test_the_same_run_forty_times_is_no_surer_than_once():
    returns = daily(np.random.default_rng(0).normal(0.001, 0.01, 300))
    once, often = intervals(returns), intervals([returns] * 40)
    assert often.days == once.days == 300
    for name in ("total_return", "sharpe", "max_drawdown"):
        assert vars(getattr(often, name)) == pytest.approx(vars(getattr(once, name)))


def test_repeats_give_a_typical_run_and_not_a_diversified_fund():
    results = [backtest(random(seed=seed), sample(), start="2004") for seed in range(20)]
    pooled = intervals(results)
    typical = pd.concat([each.summary for each in results]).mean()
    assert pooled.sharpe.value == pytest.approx(typical["sharpe"], abs=0.02)
    assert pooled.max_drawdown.value == pytest.approx(typical["max_drawdown"])


def test_a_fall_goes_on_into_the_next_period_but_not_across_a_gap():
    first = daily([0.1, -0.2, 0, 0, 0])
    for start, deepest in ("2020-01-14", 1 - 0.8 * 0.7), ("2020-06-01", 0.3):
        found = intervals([first, daily([-0.3, 0.1], start)])
        assert found.max_drawdown.value == pytest.approx(deepest)
    one_run = pd.concat([first, daily([-0.3, 0.1], "2020-06-01")])
    assert intervals(one_run).max_drawdown.value == pytest.approx(1 - 0.8 * 0.7)


def test_a_closed_market_counts_as_no_gain_beside_one_that_is_open():
    stock, coin = daily([0.01] * 11), pd.Series(0.02, pd.date_range("2020-01-06", periods=15))
    pooled = track([stock, coin])
    assert pooled.mean[4:8] == pytest.approx([0.015, 0.01, 0.01, 0.015])
    assert pooled.curve.iloc[-1] == pytest.approx(np.sqrt(1.01**11 * 1.02**15))
    assert pooled.days_a_year == 365


def test_the_days_make_up_the_years_where_crypto_joins_late():
    stock = pd.Series(0.001, pd.bdate_range("2015", "2018-12-31"))
    coin = pd.Series(0.001, pd.date_range("2018", "2018-12-31"))
    pooled = track([stock, coin])
    # These weekdays have no holidays, so a year of them is 261 days.
    assert len(pooled) / pooled.days_a_year == pytest.approx(3 * 261 / 252 + 1, abs=0.01)


def test_intraday_returns_are_compounded_into_days():
    times = pd.to_datetime(["2020-01-06 10:00", "2020-01-06 15:00", "2020-01-07 10:00"])
    assert track(pd.Series([0.1, 0.1, -0.5], times)).mean == pytest.approx([0.21, -0.5])


def test_an_account_that_is_wiped_out_loses_everything_once():
    table = pd.DataFrame({"time": daily([0] * 4).index, "equity": [100, 50, -20, 10]})
    ruined = SimpleNamespace(equity=table)
    assert returns_of(ruined).tolist() == [-0.5, -1, 0]
    assert intervals(ruined).total_return.value == pytest.approx(-1)


def test_what_is_undefined_or_untestable_is_none():
    assert intervals(backtest(cash(), sample(), start="2012")).sharpe.value is None
    short = intervals(daily([0.01, -0.02, 0.03]))
    assert short.max_drawdown.value == pytest.approx(0.02)
    assert short.sharpe.low is short.total_return.low is short.max_drawdown.high is None
    assert intervals(daily([])).days == 0


def test_the_sharpe_interval_has_the_width_that_theory_gives():
    found = intervals(daily(np.random.default_rng(1).normal(0, 0.01, 2520))).sharpe
    assert found.high - found.low == pytest.approx(2 * 1.96 / np.sqrt(10), rel=0.12)


@pytest.mark.parametrize(
    ("runs", "cause"),
    [
        ([], "no runs"),
        ([0.01, 0.02], "times as its index"),
        (pd.Series([0.01, 0.02]), "times as its index"),
        (daily([1.5, -2.0]), "means -5%"),
        (daily([0.1, np.inf]), "series of numbers"),
        (pd.concat([daily([0.1]), daily([0.2])]), "a time twice"),
    ],
)
def test_what_is_not_returns_is_refused(runs, cause):
    with pytest.raises(DataError, match=cause):
        track(runs)
