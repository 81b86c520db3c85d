"""Faults that users reported in other backtesters. Each test names the report."""

import pandas as pd
import pytest

from support.markets import fills, market, order, outcomes, play
from tradetrial.sim import DataError, backtest


def test_backtesting_py_521_a_gap_through_the_stop_fills_at_the_open():
    result = play(market([100, 100, 50]), {0: order("buy", shares=1, stop_loss_price=90)})
    assert fills(result) == [(1, 1, 100), (2, -1, 50)]


def test_backtesting_py_119_a_stop_is_live_on_the_entry_bar():
    data = market([100, (100, 101, 94, 99)])
    result = play(data, {0: order("buy", shares=1, stop_loss_price=95)})
    assert fills(result) == [(1, 1, 100), (1, -1, 95)]


def test_backtesting_py_1006_a_trade_s_profit_counts_both_fees():
    script = {0: order("buy", shares=1500), 1: order("sell")}
    result = play(market([0.2166, 0.2166, 0.2183]), script, commission=0.004)
    assert result.trades["pnl"].item() == pytest.approx(-0.0594)
    assert result.metrics.win_rate == 0


def test_backtesting_py_1273_an_order_that_cash_just_covers_fills():
    result = play(market([10, 10]), {0: order("buy", shares=100)}, cash=1011, commission=0.01)
    assert outcomes(result) == ["filled"]
    assert result.equity["cash"].iloc[-1] == pytest.approx(1)


def test_backtesting_py_1334_an_order_that_cash_does_not_cover_says_so():
    result = play(market([100, 100]), {0: order("buy", shares=10)}, cash=1000, commission=0.001)
    assert fills(result) == [(1, 9, 100)]
    assert outcomes(result) == ["cut: there was not enough cash"]


@pytest.mark.parametrize("size", [{"weight": 1}, {"cash_fraction": 1}])
def test_backtrader_270_all_in_is_sized_at_the_fill_price(size):
    assert fills(play(market([100, 101]), {0: order("buy", **size)}, cash=1000)) == [(1, 9, 101)]


def test_vectorbt_294_a_year_of_15_minute_stock_bars_counts_trading_hours():
    days = pd.bdate_range("2024-01-01 09:30", periods=9, normalize=False)
    times = [day + pd.Timedelta(minutes=15 * bar) for day in days for bar in range(26)]
    assert play(market([100] * len(times), times=times), {}).bars_a_year == 6552


def test_vectorbt_638_without_trades_the_sharpe_ratio_is_null():
    result = play(market([100, 101, 99, 104]), {})
    assert result.metrics.sharpe is None
    assert result.summary["sharpe"].isna().all()


def test_zipline_747_downside_deviation_counts_all_bars_from_zero():
    closes = 100 * pd.Series([1, 1.01, 1.02, 1.03, 0.995, 0.99]).cumprod()
    result = play(market(closes.tolist()), {0: order("buy", shares=100)}, fill="close")
    assert result.metrics.sortino == pytest.approx(0.009 / 0.005 * 252**0.5)


@pytest.mark.parametrize("kind", [{}, {"limit": 0.5}])
def test_zipline_reloaded_332_a_split_that_leaves_no_share_cancels_the_order(kind):
    result = play(market([1, 100], splits={1: 0.01}), {0: order("buy", shares=9, **kind)})
    assert outcomes(result) == ["cancelled: a split left less than one lot"]


def test_catalyst_243_the_same_target_twice_is_held_once():
    data = market({"X": [100, None, 100, 100], "Y": [5] * 4})
    half = order("buy", weight=0.5)
    result = play(data, {0: [half, half], 1: half})
    assert fills(result) == [(2, 50, 100)]
    assert outcomes(result) == ["cancelled: a later order replaced it"] * 2 + ["filled"]


def test_finrl_630_no_more_is_sold_than_is_held():
    result = play(market([10] * 3), {0: order("buy", shares=2), 1: order("sell", shares=5)})
    assert fills(result) == [(1, 2, 10), (2, -2, 10)]
    assert outcomes(result)[1] == "cut: the position was smaller than the order"


def test_quantstats_458_weekly_returns_compound_over_52_weeks():
    times = pd.date_range("2024-01-05", periods=27, freq="W-FRI")
    data = market([100 * 1.006**week for week in range(27)], times=times)
    result = play(data, {0: order("buy", shares=100)}, fill="close")
    assert round(result.metrics.annual_return, 4) == 0.3649


def test_gym_anytrading_66_a_window_ends_with_the_current_bar():
    seen = []
    backtest(lambda view: seen.append(view.asset.closes(2).tolist()), market([1, 2, 3]))
    assert seen == [[1], [1, 2], [2, 3]]


def test_yfinance_1106_a_hundredfold_bar_is_named_and_not_traded_on():
    frame = pd.DataFrame({"close": [492, 48_754, 504]}, pd.bdate_range("2024-01-01", periods=3))
    with pytest.raises(DataError, match="bad bar"):
        play(frame, {0: order("buy", shares=1)})


def test_finsaber_2_a_symbol_on_holiday_keeps_its_last_price():
    data = market({"X": [100, 110, None, 120, None], "Y": [5] * 5})
    result = play(data, {0: order("buy", shares=10)})
    assert result.equity["equity"].tolist() == [10_000, 10_000, 10_000, 10_100, 10_100]
    assert fills(result) == [(1, 10, 110)]
