"""A position's stop-loss, target and trailing stop, and the order of events within a bar."""

import pytest

from support.markets import fills, market, order, outcomes, play

BRACKET = {"shares": 10, "stop_loss": 0.05, "take_profit": 0.1}


@pytest.mark.parametrize("side", ["buy", "short"])
@pytest.mark.parametrize(
    ("bar", "price", "reason"),
    [
        ((99, 100, 94, 96), 95, "stop_loss"),
        ((99, 100, 95, 96), 95, "stop_loss"),
        ((90, 92, 88, 91), 90, "stop_loss"),
        ((101, 112, 100, 108), 110, "take_profit"),
        ((101, 110, 100, 108), 110, "take_profit"),
        ((115, 116, 113, 114), 115, "take_profit"),
        ((100, 112, 94, 100), 95, "stop_loss"),
        ((115, 116, 94, 100), 95, "stop_loss"),
    ],
)
def test_a_bracket_fills_on_touch_and_the_stop_wins(side, bar, price, reason):
    if side == "short":
        start, high, low, close = (200 - each for each in bar)
        bar, price = (start, low, high, close), 200 - price
    trade = play(market([100, 100, bar]), {0: order(side, **BRACKET)}, shorts=True).trades.iloc[0]
    assert (trade["exit_price"], trade["exit_reason"]) == (pytest.approx(price), reason)


def test_levels_are_measured_from_the_fill_and_only_the_stop_slips():
    script = {0: order("buy", **BRACKET)}
    up = play(market([50, 100, (100, 120, 100, 100)]), script, slippage=0.01)
    down = play(market([50, 100, (100, 100, 90, 100)]), script, slippage=0.01)
    assert fills(up) == [(1, 10, 101), (2, -10, 111.1)]
    assert fills(down)[1] == (2, -10, 94.9905)


def test_a_stop_s_order_names_its_level_and_the_decision_that_set_it():
    result = play(market([100, 100, 100, 80]), {1: order("buy", **BRACKET)})
    stop = result.orders.iloc[1]
    assert (stop["origin"], stop["parent_id"], stop["decision_id"]) == ("stop_loss", 0, 1)
    assert stop["stop_loss_price"] == 95


@pytest.mark.parametrize(
    ("bar", "price"), [((104, 104, 90, 100), 102.9), ((108, 111, 107, 108), 110)]
)
def test_a_later_buy_replaces_only_the_stops_that_it_gives_for_the_whole_position(bar, price):
    script = {0: order("buy", **BRACKET), 1: order("buy", shares=5, stop_loss=0.02)}
    assert fills(play(market([100, 100, 105, bar]), script))[2] == (3, -15, price)


def test_protect_measures_from_the_latest_entry():
    script = {0: order("buy", shares=1), 2: order("protect", stop_loss=0.02)}
    assert fills(play(market([100, 100, 120, (120, 120, 90, 95)]), script))[1] == (3, -1, 98)


def test_stops_end_with_their_position():
    script = {0: order("buy", **BRACKET), 1: order("sell"), 2: order("buy", shares=1)}
    assert len(play(market([100, 100, 100, 100, 50]), script).fills) == 3


def test_a_stop_gapped_at_the_open_goes_before_the_agent_s_sale():
    result = play(market([100, 100, 90]), {0: order("buy", **BRACKET), 1: order("sell")})
    assert result.trades["exit_reason"].item() == "stop_loss"
    assert outcomes(result)[1] == "rejected: there was no such position"


@pytest.mark.parametrize(
    ("side", "bars", "price"),
    [
        ("buy", [(100, 120, 99, 118), (118, 119, 109, 110), (110, 111, 100, 101)], 108),
        ("short", [(100, 101, 80, 82), (82, 87, 81, 86), (86, 95, 85, 94)], 88),
    ],
)
def test_a_trailing_stop_follows_the_best_price_and_never_falls_back(side, bars, price):
    script = {0: order(side, shares=1, trailing_stop=0.1)}
    trade = play(market([100, *bars]), script, shorts=True).trades.iloc[0]
    assert (trade["exit_price"], trade["bars"]) == (pytest.approx(price), 2)
    assert trade["exit_reason"] == "trailing_stop"


@pytest.mark.parametrize(("best", "price"), [(102, 95), (120, 108)])
def test_the_nearer_of_two_stops_acts(best, price):
    script = {0: order("buy", shares=1, stop_loss=0.05, trailing_stop=0.1)}
    data = market([100, (100, best, 100, best), (best, best, 50, 60)])
    assert fills(play(data, script))[1] == (2, -1, price)


@pytest.mark.parametrize(("close", "exits"), [(98, []), (100, [(1, -1, 99)])])
def test_after_a_limit_entry_a_target_fills_only_if_the_close_proves_it(close, exits):
    script = {0: order("buy", shares=1, limit=90, take_profit=0.1)}
    assert fills(play(market([100, (100, 105, 89, close)]), script)) == [(1, 1, 90), *exits]


def test_after_a_limit_entry_a_trailing_stop_ignores_a_high_that_may_have_come_first():
    script = {0: order("buy", shares=1, limit=90, trailing_stop=0.1)}
    data = market([100, (100, 120, 89, 95), (95, 95, 80, 80)])
    assert fills(play(data, script))[1] == (2, -1, 85.5)


def test_after_a_limit_entry_the_shares_held_since_the_open_still_sell_on_touch():
    script = {
        0: order("buy", shares=3),
        1: [order("buy", shares=50, limit=97), order("sell", limit=103)],
    }
    data = market([100, 100, (100, 104, 96, 99), (99, 103, 99, 99)])
    assert fills(play(data, script))[1:] == [(2, 50, 97), (2, -3, 103), (3, -50, 103)]


@pytest.mark.parametrize(("low", "price"), [(99.9, 115.5), (99, 99.75)])
def test_after_a_stop_entry_the_whole_bar_counts(low, price):
    script = {0: order("buy", stop=105, **BRACKET)}
    assert fills(play(market([100, (100, 120, low, 106)]), script))[1] == (1, -10, price)


def test_levels_below_a_long_position_are_met_from_the_top_down():
    orders = [order("buy", shares=1, limit=92), order("buy", shares=2, limit=97)]
    result = play(market([100, 100, (100, 115, 91, 93)]), {0: order("buy", **BRACKET), 1: orders})
    assert fills(result)[1:] == [(2, 2, 97), (2, -12, 95), (2, 1, 92)]


def test_a_capped_stop_sells_the_rest_at_the_next_open():
    data = market([100, 100, (100, 100, 90, 92, 40), (97, 99, 96, 98, 1000)])
    result = play(data, {0: order("buy", **BRACKET)}, volume_cap=0.1)
    assert fills(result)[1:] == [(2, -4, 95), (3, -6, 97)]


def test_a_target_that_found_no_volume_slips_like_any_market_order():
    data = market([100, 100, (100, 120, 100, 100, 0), 100])
    result = play(data, {0: order("buy", **BRACKET)}, volume_cap=0.1, slippage=0.01)
    assert fills(result)[1:] == [(3, -10, 99)]


def test_a_stop_ends_the_capped_entry_that_was_building_its_position():
    data = market([100, (100, 100, 90, 92, 40), 92, 92])
    result = play(data, {0: order("buy", **BRACKET)}, volume_cap=0.1)
    assert fills(result) == [(1, 4, 100), (2, -4, 92)]
    assert outcomes(result)[0].startswith("cut: a stop or target closed")
