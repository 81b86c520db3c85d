"""Each built-in rule, worked out by hand. At a price of 100, a share is 1% of the 10,000."""

import math
import statistics
from itertools import pairwise

import pandas as pd
import pytest

from support.kit import gated, held, trial
from support.markets import FREE, fills, market, order
from tradetrial.agents import Rulebook, rules
from tradetrial.sim import Proposal, SettingError

ALL_IN = order("buy", weight=1)
ALWAYS = dict.fromkeys(range(50), ALL_IN)


def entries(played):
    return [bar for bar, shares, _ in fills(played.result) if shares > 0]


@pytest.mark.parametrize(
    ("rule", "bought"),
    [
        (rules.MaxWeight(0.3), [30]),
        (rules.MaxOrder(0.4), [40, 40, 20]),
        (rules.MaxGross(0.7), [70]),
        (rules.CashReserve(0.25), [75]),
        (rules.MaxTurnover(0.6, bars=3), [60, 40]),
    ],
)
def test_a_size_rule_cuts_an_order_to_fit(rule, bought):
    assert [shares for _, shares, _ in fills(gated([rule], ALWAYS).result)] == bought


def test_drift_above_a_cap_is_not_trimmed():
    played = gated([rules.MaxWeight(0.5)], ALWAYS, [100, 100, 200, 200, 200])
    assert fills(played.result) == [(1, 50, 100)]


def test_no_leverage_holds_where_the_broker_would_lend():
    played = gated([rules.NoLeverage()], {0: order("buy", weight=2)}, leverage=2, interest=0)
    assert held(played.result) == {"X": 100}


def test_volatility_sizing_divides_the_target_by_the_yearly_deviation():
    closes = [100, 102, 99, 103, 100, 100]
    returns = [later / before - 1 for before, later in pairwise(closes[:5])]
    weight = 0.1 / (statistics.stdev(returns) * math.sqrt(252))
    played = gated([rules.VolatilitySizing(0.1, bars=4)], ALWAYS, closes, fractional=True)
    assert played.statuses[:5] == ["vetoed"] * 4 + ["tuned"]
    assert held(played.result)["X"] == pytest.approx(100 * weight)


@pytest.mark.parametrize(("given", "required", "target"), [(0.9, False, 120), (None, True, 120)])
def test_a_target_is_bounded(given, required, target):
    rule = rules.TakeProfit(0.05, 0.2, required=required)
    bars = [100, 100, (100, 300, 100, 100)]
    played = gated([rule], {0: order("buy", shares=1, take_profit=given)}, bars)
    assert fills(played.result)[1] == (2, -1, target)


def test_a_drawdown_halt_flattens_waits_and_then_measures_afresh():
    closes = [100, 100, 84, 84, 84, 84, 84, 76, 76, 70, 70]
    played = gated([rules.DrawdownHalt(0.15, bars=3)], ALWAYS, closes)
    assert fills(played.result) == [(1, 100, 100), (3, -100, 84), (6, 100, 84), (10, -100, 70)]


def test_a_halt_acts_between_decisions():
    played = gated([rules.DrawdownHalt()], ALWAYS, [100, 100, 80, 80, 80], every="month")
    assert fills(played.result)[1] == (3, -100, 80)
    assert [row.decision_id for row in played.trace.rulings if row.verdict == "halt"] == [None]
    assert list(played.result.orders["origin"]) == ["agent", "halt"]
    assert list(played.result.trades["exit_reason"]) == ["halt"]


def test_a_daily_loss_halt_sits_out_the_next_day():
    played = gated([rules.DailyLossHalt(0.05)], ALWAYS, [100, 100, 96, 90, 90, 90, 90])
    assert fills(played.result) == [(1, 100, 100), (4, -100, 90), (5, 100, 90)]


def test_within_a_day_losses_add_up_and_the_halt_lasts_through_the_next_day():
    times = [
        day + pd.Timedelta(hours=10 + n)
        for day in pd.bdate_range("2024", periods=3)
        for n in range(6)
    ]
    data = market([100, 100, 97, 94, *[94] * 14], times=times)
    book = Rulebook(rules.DailyLossHalt(0.05))
    played = trial(lambda _: ALL_IN, data=data, rulebook=book, cash=10_000, **FREE)
    assert fills(played.result) == [(1, 100, 100), (4, -100, 94), (13, 100, 94)]


def test_a_cool_down_follows_a_stop():
    script = dict.fromkeys(range(9), order("buy", weight=0.1, stop_loss=0.05))
    bars = [100, 100, (100, 100, 90, 100), *[100] * 5]
    assert entries(gated([rules.CoolDown(3)], script, bars)) == [1, 6]


def test_a_cool_down_after_any_exit_cannot_be_skipped_within_one_proposal():
    script = ALWAYS | {1: [order("sell"), ALL_IN]}
    assert entries(gated([rules.CoolDown(2, "exit")], script, [100] * 7)) == [1, 5]


def test_least_holding_time_lets_the_exit_go_and_holds_up_the_next_entry():
    played = gated([rules.MinHolding(4)], ALWAYS | {1: order("sell")}, [100] * 8)
    assert fills(played.result) == [(1, 100, 100), (2, -100, 100), (6, 100, 100)]


def test_least_confidence():
    script = {bar: Proposal([ALL_IN], confidence=sure) for bar, sure in enumerate([0.5, 7, 0.6])}
    assert entries(gated([rules.MinConfidence(0.6)], script)) == [3]


def test_only_allowed_symbols_are_entered():
    both = [order("buy", symbol, weight=0.1) for symbol in "XY"]
    played = gated([rules.AllowedSymbols("y")], {0: both}, {"X": [100] * 3, "Y": [100] * 3})
    assert held(played.result) == {"Y": 10}


def test_no_buying_above_rsi_70_nor_before_it_is_known():
    played = gated(
        [rules.IndicatorVeto("RSI", above=70, period=2)], ALWAYS, [100, 101, 102, 90, 90]
    )
    assert entries(played) == [4]
    assert played.said("veto")[1:3] == [
        ("IndicatorVeto", "RSI is not known yet"),
        ("IndicatorVeto", "RSI 100 is above 70"),
    ]


def test_a_cap_typed_as_a_percentage_is_refused_unless_the_broker_lends():
    with pytest.raises(SettingError, match=r"MaxWeight\(5\) is 500%.*write 0.05 or 5%"):
        gated([rules.MaxWeight(5)], ALWAYS)
    assert gated([rules.MaxWeight(5)], ALWAYS, leverage=2).result.metrics.fills
