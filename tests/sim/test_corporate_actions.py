"""Dividends, splits, adjusted closes, listings, halts and delistings."""

import numpy as np
import pandas as pd
import pytest

from support.markets import fills, market, order, outcomes, play
from tradetrial.sim import backtest

TEN = {0: order("buy", shares=10)}


@pytest.mark.parametrize(
    ("script", "paid"),
    [
        (TEN, [20]),
        ({1: order("buy", shares=10)}, []),
        (TEN | {1: order("sell")}, [20]),
        ({0: order("short", shares=10)}, [-20]),
    ],
    ids=["held", "bought on the ex-date", "sold on the ex-date", "short"],
)
def test_a_dividend_goes_to_the_holder_of_the_night_before(script, paid):
    result = play(market([100, 100, 98], dividends={2: 2}), script, shorts=True, borrow_fee=0)
    assert result.cashflows["amount"].tolist() == paid
    assert result.metrics.final_equity == 10_000
    assert result.trades["pnl"].item() == 0


def test_a_dividend_on_the_day_of_a_split_is_paid_on_the_new_shares():
    result = play(market([100, 100, 49], splits={2: 2}, dividends={2: 1}), TEN)
    assert result.cashflows["amount"].tolist() == [20]


def test_a_split_moves_shares_stops_and_working_orders():
    orders = [order("buy", shares=10, stop_loss=0.2), order("buy", shares=3, limit=88)]
    result = play(market([100, 100, 25, (25, 25, 19, 19)], splits={2: 4}), {0: orders})
    assert result.equity["equity"].tolist()[:3] == [10_000] * 3
    assert fills(result) == [(1, 10, 100), (3, 12, 22), (3, -52, 20)]
    trade = result.trades.iloc[0]
    assert (trade["shares"], trade["pnl"]) == (52, -224)
    assert trade["entry_price"] == pytest.approx(1264 / 52)


def test_a_split_moves_a_trailing_stop():
    data = market([100, (100, 120, 100, 120), 60, (60, 60, 50, 50)], splits={2: 2})
    result = play(data, {0: order("buy", shares=1, trailing_stop=0.1)})
    assert fills(result)[1] == (3, -2, 54)


@pytest.mark.parametrize(("ratio", "cash", "reason"), [(0.25, 200, ""), (0.05, 1000, "split")])
def test_a_reverse_split_pays_cash_for_part_of_a_share(ratio, cash, reason):
    result = play(market([100, 100, 100 / ratio], splits={2: ratio}), TEN)
    assert result.cashflows[["kind", "amount"]].to_numpy().tolist() == [["cash_in_lieu", cash]]
    assert result.metrics.final_equity == 10_000
    assert result.trades["exit_reason"].fillna("").item() == reason


def test_indicators_see_no_jump_and_speak_in_today_s_prices():
    seen = []

    def agent(view):
        asset = view.asset
        seen.append((asset.price, asset.sma(2), asset.indicator("MAX", 2), asset.change()))

    backtest(agent, market([100, 100, 50, 49, 49], splits={2: 2}, dividends={3: 1}))
    expected = [(price, price, price, 0) for price in (100, 50, 49, 49)]
    np.testing.assert_allclose(seen[1:], expected, atol=1e-12)


def test_an_adjusted_close_scales_prices_from_the_run_s_first_bar():
    data = market([90, 100, 100, 50], adjustments=np.array([[0.2, 0.25, 0.25, 0.55]]))
    result = play(data, TEN, start="2024-01-02")
    assert fills(result) == [(1, 10, 100)]
    assert result.metrics.final_equity == pytest.approx(10_100)


def test_an_order_waits_for_a_listing_or_for_the_end_of_a_halt():
    data = market({"X": [None, None, 20, *[None] * 15, 30], "Y": [5] * 19})
    result = play(data, {0: order("buy", weight=0.5), 4: order("sell")})
    assert fills(result) == [(2, 250, 20), (18, -250, 30)]


def test_a_delisted_symbol_is_paid_out_free_of_costs_after_ten_days():
    data = market({"X": [100, 100, 80, *[None] * 12], "Y": [5] * 15})
    script = TEN | {5: order("sell"), 12: order("buy", shares=1)}
    result = play(data, script, commission=0.01)
    assert fills(result) == [(1, 10, 100), (10, -10, 80)]
    assert result.fills["time"].iloc[1] == pd.Timestamp("2024-01-15")
    assert result.fills["commission"].tolist() == [10, 0]
    gone = "cancelled: the symbol was delisted"
    assert outcomes(result) == ["filled", gone, "filled", gone]


def test_one_missing_monthly_bar_is_no_delisting():
    times = pd.date_range("2024-01-01", periods=4, freq="MS")
    assert len(play(market({"X": [9, 9, None, None], "Y": [5] * 4}, times=times), TEN).fills) == 1


def test_a_symbol_that_lists_after_the_run_is_never_traded():
    data = market({"X": [None, None, None, 20], "Y": [5] * 4})
    assert outcomes(play(data, TEN, end="2024-01-03")) == ["expired: the run ended"]
