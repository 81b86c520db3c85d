"""Sizes, order types and their outcomes, worked by hand."""

import math

import numpy as np
import pytest

from support.markets import fills, market, order, outcomes, play

FLAT = market([100] * 5)
NO_CASH = "there was not enough cash"


def test_half_the_cash_includes_slippage_and_fees():
    script = {0: order("buy", cash_fraction=0.5)}
    result = play(market([90, 100]), script, cash=100_000, commission=0.001, slippage=0.0005)
    assert fills(result) == [(1, 499, 100.05)]  # 50,000 / (100.05 * 1.001) = 499.25
    assert result.equity["cash"].iloc[-1] == pytest.approx(100_000 - 49_924.95 - 49.92495)


def test_a_weight_is_of_the_equity_at_the_open():
    data = market([100, 100, (200, 200, 50, 50)])
    result = play(data, {0: order("buy", shares=20), 1: order("buy", weight=0.5)})
    assert fills(result)[1] == (2, 10, 200)  # Half of 12,000 is 30 shares.


def test_a_sale_to_a_weight_leaves_no_more_than_it():
    result = play(FLAT, {0: order("buy", weight=0.8), 1: order("sell", weight=0.255)})
    assert fills(result) == [(1, 80, 100), (2, -55, 100)]


def test_a_buy_to_a_weight_already_passed_does_not_wait_for_the_price_to_fall():
    data = market([100, 100, 100, 40, 40])
    result = play(data, {0: order("buy", weight=0.6), 1: order("buy", weight=0.5)})
    assert outcomes(result)[1] == "rejected: the position is already at or past this weight"
    assert len(result.fills) == 1


def test_repeating_a_full_weight_in_fractions_trades_no_specks():
    data = market(np.linspace(97.3, 141.7, 60).tolist())
    script = dict.fromkeys(range(60), order("buy", weight=1))
    assert len(play(data, script, fractional=True, commission=0.001).fills) == 1


def test_sales_pay_for_purchases_at_the_same_open():
    data = market({"A": [100] * 3, "B": [50] * 3})
    script = {0: order("buy", "B", weight=1), 1: [order("buy", "A", weight=1), order("sell", "B")]}
    assert fills(play(data, script))[1:] == [(2, -200, 50), (2, 100, 100)]


def test_weights_are_cut_in_proportion():
    data = market({"A": [10] * 2, "B": [10] * 2})
    result = play(data, {0: [order("buy", "A", weight=1.2), order("buy", "B", weight=0.4)]})
    assert fills(result) == [(1, 750, 10), (1, 250, 10)]
    assert outcomes(result) == [f"cut: {NO_CASH}"] * 2


def test_a_sale_listed_after_a_weight_still_counts_towards_the_cut():
    data = market({"A": [10] * 3, "B": [10] * 3})
    again = [order("buy", "A", weight=1), order("sell", "A"), order("buy", "B", weight=1)]
    result = play(data, {0: order("buy", "A", weight=1), 1: again})
    assert fills(result)[1:] == [(2, -1000, 10), (2, 500, 10), (2, 500, 10)]


def test_weights_go_first_and_then_cash_fractions_in_symbol_order():
    data = market({name: [10] * 2 for name in "ABC"})
    orders = [order("buy", name, cash_fraction=0.5) for name in "BA"]
    result = play(data, {0: [*orders, order("buy", "C", weight=0.2)]})
    bought = list(zip(result.fills["symbol"], result.fills["shares"], strict=True))
    assert bought == [("C", 200), ("A", 400), ("B", 200)]


@pytest.mark.parametrize(
    ("settings", "shares"),
    [({}, 333), ({"lot": 100}, 300), ({"lot": 0.25}, 333.25), ({"fractional": True}, 1000 / 3)],
)
def test_sizes_round_down_to_the_lot(settings, shares):
    result = play(market([30, 30]), {0: order("buy", weight=1)}, **settings)
    assert result.fills["shares"].item() == pytest.approx(shares)


def test_a_run_whose_every_entry_rounds_to_zero_fails_and_says_why():
    result = play(market([20_000] * 3), {0: order("buy", weight=0.5)})
    assert outcomes(result) == ["rejected: the size rounds to zero at this price"]
    assert "rounded to zero" in result.failure


def test_the_last_bar_s_orders_expire_and_positions_stay_open():
    result = play(market([100, 100, 110]), {0: order("buy", shares=10), 2: order("sell")})
    assert outcomes(result) == ["filled", "expired: the run ended"]
    assert result.metrics.final_equity == 10_100


def test_close_fills_trade_at_the_decision_s_close_even_on_the_last_bar():
    data = market([(90, 101, 80, 100), (104, 111, 99, 110)])
    script = {0: order("buy", shares=10, stop_loss=0.05), 1: order("sell")}
    assert fills(play(data, script, fill="close")) == [(0, 10, 100), (1, -10, 110)]


def test_a_close_fill_leaves_older_orders_alone():
    data = market({"X": [100, (100, 120, 100, 105), 103], "Y": [10] * 3})
    script = {0: [order("buy", shares=1), order("sell", trail=0.1)], 1: order("buy", "Y", shares=1)}
    assert fills(play(data, script, fill="close"))[-1] == (2, -1, 103)


@pytest.mark.parametrize(
    ("terms", "bar", "price"),
    [
        ({"limit": 97}, (100, 101, 96, 99), 97),
        ({"limit": 97}, (100, 101, 97, 99), 97),
        ({"limit": 97}, (92, 99, 91, 93), 92),
        ({"limit": 97}, (100, 101, 97.01, 99), None),
        ({"stop": 105}, (100, 105, 99, 104), 106.05),
        ({"stop": 105}, (110, 112, 104, 111), 111.1),
        ({"stop": 105}, (100, 104.99, 90, 104), None),
        ({"stop": 105, "limit": 107}, (100, 110, 99, 104), 106.05),
        ({"stop": 105, "limit": 105.5}, (100, 110, 99, 104), 105.5),
        ({"stop": 105, "limit": 106}, (110, 112, 106, 111), 106),
        ({"stop": 105, "limit": 106}, (110, 112, 107, 111), None),
        ({"trail": 0.05}, (100, 106, 99, 104), 106.05),
    ],
)
def test_resting_buys_fill_on_touch_and_only_stops_slip(terms, bar, price):
    result = play(market([100, bar]), {0: order("buy", shares=1, **terms)}, slippage=0.01)
    assert fills(result) == ([(1, 1, price)] if price else [])


@pytest.mark.parametrize(
    ("terms", "bar", "price"),
    [
        ({"limit": 103}, (100, 103, 96, 99), 103),
        ({"limit": 103}, (108, 109, 96, 99), 108),
        ({"stop": 95}, (100, 101, 95, 99), 94.05),
        ({"stop": 95}, (90, 101, 85, 99), 89.1),
        ({"stop": 95, "limit": 94}, (90, 93, 85, 92), None),
    ],
)
def test_resting_sales_mirror_them(terms, bar, price):
    script = {0: order("buy", shares=1), 1: order("sell", **terms)}
    result = play(market([100, 100, bar]), script, slippage=0.01)
    assert fills(result)[1:] == ([(2, -1, price)] if price else [])


def test_a_triggered_stop_limit_stays_a_limit_order():
    data = market([100, (110, 112, 108, 111), (104, 104, 102, 103)])
    assert fills(play(data, {0: order("buy", shares=1, stop=105, limit=106)})) == [(2, 1, 104)]


def test_a_trailing_buy_follows_the_low():
    data = market([100, (95, 96, 80, 82), (82, 87, 81, 86), (86, 90, 85, 89)])
    assert fills(play(data, {0: order("buy", shares=1, trail=0.1)})) == [(3, 1, 88)]


@pytest.mark.parametrize(("bars", "outcome"), [(2, "expired: its time ran out"), (3, "filled")])
def test_an_order_works_for_as_many_bars_as_it_is_given(bars, outcome):
    data = market([100, 100, 100, 90, 90])
    assert outcomes(play(data, {0: order("buy", shares=1, limit=95, expires=bars)})) == [outcome]


def test_cancel_withdraws_orders_but_not_a_position_s_stop():
    entries = [order("buy", shares=1, stop_loss=0.05), order("buy", shares=7, limit=98)]
    result = play(market([100, 100, 90]), {0: entries, 1: order("cancel")})
    assert outcomes(result)[1] == "cancelled: the agent cancelled it"
    assert fills(result) == [(1, 1, 100), (2, -1, 90)]


def test_orders_for_shares_add_up():
    assert len(play(FLAT, {0: [order("buy", shares=1)] * 2}).fills) == 2


def test_a_rejected_short_does_not_take_the_sale_with_it():
    result = play(FLAT, {0: order("buy", shares=5), 1: [order("sell"), order("short", weight=0.5)]})
    assert outcomes(result) == ["filled", "filled", "rejected: shorts are switched off"]


def test_one_symbol_s_sale_within_a_bar_does_not_pay_for_another_s_entry():
    data = market({"A": [100, 100, (100, 111, 100, 100)], "B": [100, 100, (100, 100, 89, 100)]})
    script = {
        0: order("buy", "A", weight=1, take_profit=0.1),
        1: order("buy", "B", shares=1, limit=90),
    }
    assert outcomes(play(data, script)) == ["filled", f"rejected: {NO_CASH}", "filled"]


def test_a_capped_order_keeps_working():
    data = market([(10, 10, 10, 10, volume) for volume in (1000, 1000, 0, 405, 1000)])
    result = play(data, {0: order("buy", shares=200)}, volume_cap=0.1)
    assert fills(result) == [(1, 100, 10), (3, 40, 10), (4, 60, 10)]
    assert outcomes(result) == ["filled"]


def test_what_the_cap_never_allowed_is_reported_as_cut():
    data = market([(10, 10, 10, 10, 1000)] * 3)
    result = play(data, {0: order("buy", weight=1)}, volume_cap=0.1)
    assert (outcomes(result), result.orders["filled"].item()) == (["cut: the run ended"], 200)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (order("buy"), "needs a weight"),
        (order("buy", "Z", weight=1), "Unknown symbol 'Z'"),
        (order("buy", ["X"], weight=1), "Unknown symbol"),
        (order("purchase", weight=1), "is not an action"),
        (order("buy", weight=0), "needs it above 0"),
        (order("buy", weight=-0.5), "needs it above 0"),
        (order("buy", weight=math.nan), "not a usable number"),
        (order("buy", weight=True), "not a usable number"),
        (order("buy", weight="0.5"), "not a usable number"),
        (order("buy", weight=[0.5]), "not a usable number"),
        (order("buy", weight=0.5, shares=3), "both weight and shares"),
        (order("buy", weight=0.5, stop_loss=5), "0.05 means 5%"),
        (order("buy", weight=0.5, stop=101, trail=0.1), "both stop and trail"),
        (order("buy", weight=0.5, limit=90, expires=1.5), "whole number"),
        (order("sell", cash_fraction=0.5), "no cash_fraction"),
        (order("short", weight=0.5, take_profit=1), "below 1"),
        (order("protect", weight=0.5), "a protect order takes"),
        (order("protect", stop_loss=0.1), "no such position"),
        (order("sell"), "no such position"),
    ],
)
def test_an_order_that_makes_no_sense_is_rejected_with_the_reason(bad, cause):
    result = play(FLAT, {0: bad})
    [outcome] = outcomes(result)
    assert outcome.startswith("rejected: ")
    assert cause in outcome
    assert result.fills.empty
    assert result.decisions["proposal"].notna().sum() == 1


def test_numpy_numbers_are_numbers():
    script = {0: order("buy", shares=np.int64(3), limit=np.float32(100), expires=np.int32(2))}
    assert fills(play(FLAT, script)) == [(1, 3, 100)]


def test_the_logs_grow_without_losing_a_row():
    script = {bar: [order("buy", shares=1)] * 50 + [order("sell")] for bar in range(40)}
    result = play(market([1] * 41), script)
    assert result.orders["order_id"].tolist() == list(range(40 * 51))
    assert (len(result.fills), result.metrics.trades) == (40 * 51 - 1, 39)
