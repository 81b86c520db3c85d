"""Each metric against hand arithmetic, and against pandas on a longer run."""

import statistics

import numpy as np
import pandas as pd
import pytest

from support.markets import gappy, market, order, play
from tradetrial.agents.strategies import sma_cross
from tradetrial.sim import DataError, backtest

ALL_IN = {0: order("buy", shares=100)}


def held(closes, **settings):
    return play(market(closes), ALL_IN, fill="close", **settings)


def test_returns_and_risk_by_hand():
    years = pd.date_range("2020-01-01", periods=5, freq="YS")
    got = play(market([100, 120, 90, 99, 148.5], times=years), ALL_IN, fill="close").metrics
    deviation = statistics.stdev([0.2, -0.25, 0.1, 0.5])
    assert got.total_return == pytest.approx(0.485)
    assert got.annual_return == pytest.approx(1.485**0.25 - 1)
    assert got.volatility == pytest.approx(deviation)
    assert got.sharpe == pytest.approx(0.1375 / deviation)
    assert got.sortino == pytest.approx(0.1375 / 0.125)
    assert (got.max_drawdown, got.max_drawdown_bars) == (0.25, 2)
    assert got.calmar == pytest.approx(got.annual_return / 0.25)
    assert got.exposure == 1
    assert got.turnover == pytest.approx(10_000 / 4 / 11_150)


def test_the_starting_cash_is_the_first_peak():
    result = play(market([100] * 3), {0: order("buy", shares=50)}, fill="close", commission=0.02)
    assert result.metrics.max_drawdown == pytest.approx(0.01)
    assert result.equity["drawdown"].tolist() == pytest.approx([0.01] * 3)


def test_round_trips_run_from_flat_to_flat():
    buy, sell = order("buy", shares=10), order("sell")
    script = {0: buy, 1: buy, 2: order("sell", shares=5), 3: sell, 4: buy, 5: sell, 6: buy}
    result = play(market([10, 20, 30, 22, 20, 15, 10, 40]), script, fill="close")
    shown = result.trades[["shares", "entry_price", "exit_price", "pnl", "return_pct", "bars"]]
    expected = [[20, 15, 24, 180, 0.6, 3], [10, 20, 15, -50, -0.25, 1], [10, 10, np.nan, 300, 3, 1]]
    np.testing.assert_allclose(shown, expected)
    got = result.metrics
    assert (got.fills, got.trades, got.win_rate, got.profit_factor) == (7, 2, 0.5, 3.6)


def test_what_is_undefined_is_none():
    steady = held([100 * 1.01**bar for bar in range(9)]).metrics
    assert (steady.sharpe, steady.sortino, steady.calmar, steady.win_rate) == (None,) * 4
    assert (steady.profit_factor, steady.alpha, steady.beta) == (None,) * 3
    assert (held([100, 101]).metrics.sharpe, held([100, 101]).metrics.volatility) == (None, None)
    assert (held([100]).metrics.annual_return, held([100]).metrics.turnover) == (None, None)


def test_alpha_and_beta_by_hand():
    moves = np.array([0, 0.01, -0.02, 0.03, 0.005])
    index = market({"B": (50 * np.cumprod(1 + moves)).tolist()})
    own = 100 * np.cumprod(1 + 2 * moves + [0, 0.001, 0.001, 0.001, 0.001])
    result = held(own.tolist(), benchmark=index)
    assert (result.metrics.alpha, result.metrics.beta) == pytest.approx((0.252, 2))
    assert result.equity["benchmark"].tolist()[:2] == pytest.approx([10_000, 10_100])


def test_the_benchmark_earns_its_dividends_and_rests_on_its_holidays():
    days = pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-04"])
    index = market({"B": [100, 98, 107.8]}, times=days, dividends={1: 2})
    levels = held([100] * 4, benchmark=index).equity["benchmark"]
    assert levels.tolist() == pytest.approx([10_000, 10_000, 10_000, 11_000])


@pytest.mark.parametrize("start", ["2020-01-01", "2030-01-01"])
def test_a_benchmark_outside_the_run_is_refused_before_any_decision(start):
    index = market({"B": [1, 2]}, times=pd.bdate_range(start, periods=2))
    with pytest.raises(DataError, match="benchmark B has no bars"):
        backtest(lambda view: pytest.fail("It decided."), market([100] * 3), benchmark=index)


def test_a_long_run_agrees_with_pandas():
    result = backtest(sma_cross(), gappy(1, 1000), benchmark=gappy(2, 1000))
    got, curve = result.metrics, result.equity["equity"]
    returns, index = curve.pct_change()[1:], gappy(2, 1000)["Close"].pct_change()[1:]
    beta, alpha = np.polyfit(index, returns, 1)
    under = curve < curve.cummax()
    assert got.sharpe == pytest.approx(returns.mean() / returns.std() * 252**0.5, rel=1e-9)
    assert got.max_drawdown == pytest.approx((1 - curve / curve.cummax()).max(), rel=1e-9)
    assert got.max_drawdown_bars == under.groupby((~under).cumsum()).sum().max()
    assert got.exposure == pytest.approx((1 - result.equity["cash"] / curve).mean(), rel=1e-9)
    assert (got.alpha, got.beta) == pytest.approx((alpha * 252, beta), rel=1e-9)
