"""Shorts, borrowing and forced liquidation."""

import pytest

from support.markets import fills, market, order, outcomes, play

SHORTS = {"shorts": True, "borrow_fee": 0}
DOUBLE = {"leverage": 2, "interest": 0}
FLAT = market([100] * 4)


def test_a_short_gains_what_the_price_loses():
    script = {0: order("short", weight=0.5), 2: order("cover")}
    result = play(market([100, 100, 90, 80]), script, **SHORTS)
    assert result.equity["equity"].tolist() == [10_000, 10_000, 10_500, 11_000]
    assert result.equity["cash"].tolist() == [10_000, 15_000, 15_000, 11_000]
    assert result.trades[["side", "pnl", "return_pct"]].to_numpy().tolist() == [["short", 1e3, 0.2]]


def test_a_short_pays_a_fee_for_each_night_on_the_last_close():
    script = {0: order("short", shares=50), 2: order("cover")}
    result = play(market([100, 100, 120, 100, 100]), script, shorts=True, borrow_fee=0.252)
    assert result.cashflows["amount"].tolist() == pytest.approx([-5, -6])
    assert result.trades["pnl"].item() == pytest.approx(-11)
    assert result.metrics.costs == pytest.approx(11)


def test_a_short_s_proceeds_buy_nothing():
    data = market({"A": [100] * 3, "B": [100] * 3})
    script = {0: order("short", "A", weight=0.7), 1: order("buy", "B", shares=100)}
    assert fills(play(data, script, **SHORTS)) == [(1, -70, 100), (2, 30, 100)]


@pytest.mark.parametrize("size", [{"weight": 0.2}, {"shares": 50}, {"cash_fraction": 0.2}])
def test_an_entry_on_the_other_side_turns_the_position_round_in_two_trades(size):
    result = play(FLAT, {0: order("buy", shares=30), 1: order("short", **size)}, **SHORTS)
    assert fills(result) == [(1, 30, 100), (2, -30, 100), (2, -20, 100)]
    assert result.trades["side"].tolist() == ["long", "short"]


def test_an_exit_and_an_entry_in_one_proposal_both_stand():
    script = {0: order("buy", shares=30), 1: [order("short", weight=0.2), order("sell")]}
    assert fills(play(FLAT, script, **SHORTS))[1:] == [(2, -30, 100), (2, -20, 100)]


def test_sell_never_opens_a_short_and_cover_never_a_long():
    script = {0: order("sell", shares=5), 1: order("short", shares=2), 2: order("cover", shares=5)}
    assert fills(play(FLAT, script, **SHORTS)) == [(2, -2, 100), (3, 2, 100)]


def test_leverage_bounds_all_positions_together():
    data = market({"A": [100] * 2, "B": [100] * 2})
    orders = [order("buy", "A", weight=3), order("short", "B", weight=1)]
    assert fills(play(data, {0: orders}, **SHORTS, **DOUBLE)) == [(1, 150, 100), (1, -50, 100)]


def test_a_sale_frees_buying_power_at_the_same_open():
    data = market({"A": [100, 100, 110], "B": [100] * 3})
    script = {0: order("buy", "A", weight=2), 1: [order("sell", "A"), order("buy", "B", weight=9)]}
    assert fills(play(data, script, **DOUBLE))[-1] == (2, 240, 100)


def test_a_cheap_limit_entry_lends_no_buying_power_to_the_next_symbol():
    bars = [100, (100, 100, 50, 50)]
    orders = [order("buy", "A", shares=200, limit=50), order("buy", "B", shares=900, limit=50)]
    result = play(market({"A": bars, "B": bars}), {0: orders}, **DOUBLE)
    assert fills(result) == [(1, 200, 50), (1, 200, 50)]


def test_borrowed_cash_bears_interest():
    result = play(FLAT, {0: order("buy", weight=2)}, leverage=2, interest=0.252)
    assert result.cashflows["kind"].tolist() == ["interest"] * 2
    assert result.cashflows["amount"].tolist() == pytest.approx([-10, -10.01])


def test_a_margin_call_cancels_orders_and_liquidates_at_the_next_open():
    # Equity over the position's value is 25.4% at 67 and 24.2% at 66.
    script = {0: [order("buy", weight=2), order("buy", shares=1, limit=1)]}
    result = play(market([100, 100, 67, 66, 70, 70]), script, **DOUBLE)
    assert fills(result) == [(1, 200, 100), (4, -200, 70)]
    assert outcomes(result)[1] == "cancelled: the account was liquidated"
    assert result.trades["exit_reason"].item() == "margin_call"


def test_neither_cancel_nor_a_close_fill_moves_a_margin_call():
    script = {0: order("buy", weight=2), 1: order("cancel")}
    result = play(market([100, 60, 55]), script, fill="close", **DOUBLE)
    assert fills(result) == [(0, 200, 100), (2, -200, 55)]


def test_a_ruined_account_trades_no_more_and_has_no_ratios():
    script = {0: order("short", weight=1), 3: order("buy", weight=1), 4: order("short", shares=1)}
    result = play(market([100, 100, 250, 250, 250, 250]), script, interest=0, **SHORTS)
    got = result.metrics
    assert (got.final_equity, got.total_return, got.annual_return) == (-5000, -1.5, -1)
    assert (got.fills, got.sharpe, got.volatility, got.max_drawdown) == (2, None, None, 1.5)
    assert outcomes(result)[2:] == ["rejected: there was not enough cash"] * 2
