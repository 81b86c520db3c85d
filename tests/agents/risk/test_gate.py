"""How the gate counts orders. Prices are 100 and equity is 10,000, so a share is 1%."""

import pytest

from support.kit import gated, held
from support.markets import fills, order
from tradetrial.agents import Rulebook, rules
from tradetrial.agents.rules import PASS, halt, tune, veto
from tradetrial.sim import AgentError, Decision, Proposal

CAP = rules.MaxWeight(0.5)
TWO = {"X": [100] * 6, "Y": [100] * 6}


@pytest.mark.parametrize("size", [{"weight": 0.9}, {"shares": 90}, {"cash_fraction": 0.9}])
@pytest.mark.parametrize("fill", ["open", "close"])
def test_a_cap_holds_however_the_size_is_given(size, fill):
    played = gated([CAP], {0: order("buy", **size)}, fill=fill)
    assert held(played.result) == {"X": 50}
    [row] = played.trace.rulings
    assert (row.rule, row.field, row.from_value, row.to_value) == ("MaxWeight", "weight", 0.9, 0.5)
    assert played.statuses[0] == "tuned"


@pytest.mark.parametrize("size", [{"shares": 30}, {"cash_fraction": 0.3}])
def test_an_order_that_passes_keeps_its_own_sizing(size):
    orders = gated([CAP], {0: order("buy", **size)}).result.orders
    assert orders[next(iter(size))].tolist() == list(size.values())
    assert orders["weight"].isna().all()


def test_several_orders_on_one_symbol_share_its_cap():
    played = gated([CAP], {0: [order("buy", shares=20)] * 4})
    assert held(played.result)["X"] <= 50
    assert played.statuses[0] != "ok"


def test_a_working_order_counts_until_it_is_cancelled():
    waiting, more = order("buy", shares=40, limit=90), order("buy", "Y", weight=0.5)
    book = [rules.MaxGross(0.6)]
    assert held(gated(book, {0: waiting, 1: more}, TWO).result) == {"Y": 20}
    assert held(gated(book, {0: waiting, 1: [order("cancel"), more]}, TWO).result) == {"Y": 50}


def test_an_exit_frees_its_weight_wherever_it_is_listed_unless_it_waits():
    first, more = order("buy", weight=0.5), order("buy", "Y", weight=0.5)
    book = [rules.MaxGross(0.6)]
    assert held(gated(book, {0: first, 1: [more, order("sell")]}, TWO).result) == {"Y": 50}
    resting = gated(book, {0: first, 1: [more, order("sell", limit=200)]}, TWO)
    assert held(resting.result) == {"X": 50, "Y": 10}


def test_an_entry_that_the_proposal_cancels_is_not_placed():
    played = gated([CAP], {0: [order("buy", weight=0.3), order("cancel")]})
    assert held(played.result) == {}
    assert played.said("veto") == [("gate", "a later order of the proposal cancels it")]


def test_cash_fractions_keep_to_the_cap_although_they_fill_in_symbol_order():
    both = [order("buy", "Y", cash_fraction=0.5), order("buy", "X", cash_fraction=0.9)]
    assert held(gated([CAP], {0: both}, TWO).result)["X"] == 45


def test_cash_that_a_stop_frees_cannot_enlarge_an_order_past_the_cap():
    bars = {"X": [100, 100, 94, 94], "Y": [100] * 4}
    script = {0: order("buy", weight=0.5, stop_loss=0.05), 1: order("buy", "Y", cash_fraction=0.9)}
    assert held(gated([CAP], script, bars).result) == {"Y": 43}


def test_a_tune_never_enlarges_a_cash_fraction_on_margin():
    script = {0: order("buy", weight=0.3), 1: order("buy", cash_fraction=0.4)}
    assert held(gated([rules.MaxWeight(0.6)], script, shorts=True).result) == {"X": 58}


@pytest.mark.parametrize(
    ("orders", "shares"),
    [
        ([order("short", weight=0.9)], -50),
        ([order("short", shares=60)], -20),
        ([order("short", shares=120)], -50),
        ([order("short", shares=15)], 25),
        ([order("sell"), order("short", shares=80)], -50),
    ],
)
def test_a_flip_is_capped_on_the_side_that_it_opens(orders, shares):
    played = gated([CAP], {0: order("buy", shares=40), 1: orders}, shorts=True)
    assert held(played.result) == {"X": shares}


def test_a_flip_in_shares_holds_the_cap_when_a_stop_closes_the_position_first():
    script = {0: order("buy", shares=40, stop_loss=0.02), 1: order("short", shares=85)}
    played = gated([CAP], script, [100, 100, 97, 97], shorts=True)
    assert held(played.result) == {"X": -45}


@pytest.mark.parametrize(("book", "shorts"), [([rules.LongOnly()], True), ([CAP], False)])
def test_a_vetoed_flip_still_closes_the_position(book, shorts):
    script = {0: order("buy", shares=40), 1: [order("sell"), order("short", weight=0.2)]}
    played = gated(book, script, shorts=shorts)
    assert held(played.result) == {}
    assert played.statuses[1] == "vetoed"


def test_buying_and_shorting_at_once_is_refused_but_a_straddle_is_not():
    both = [order("buy", weight=0.2), order("short", weight=0.2)]
    assert gated([CAP], {0: both}, shorts=True).result.orders.empty
    straddle = [order("buy", weight=0.2, stop=110), order("short", weight=0.9, stop=90)]
    played = gated([CAP], {0: straddle}, [100, 100, 80, 80], shorts=True)
    assert held(played.result) == {"X": -62}


@pytest.mark.parametrize(
    ("fields", "stop"),
    [
        ({}, 90),
        ({"stop_loss": 0.005}, 98),
        ({"stop_loss_price": 95}, 95),
        ({"stop_loss_price": 50}, 90),
        ({"stop_loss_price": 120}, 98),
        ({"stop": 50, "stop_loss_price": 47}, 90),
        ({"limit": 150, "stop_loss_price": 140}, 98),
    ],
)
def test_a_stop_is_bounded_from_where_the_entry_will_fill(fields, stop):
    bars = [100, 100, (100, 100, 40, 45)]
    played = gated([rules.StopLoss()], {0: order("buy", shares=10, **fields)}, bars)
    assert fills(played.result) == [(1, 10, 100), (2, -10, stop)]


@pytest.mark.parametrize(("level", "stop"), [(50, 90), (99.5, 99.5)])
def test_a_stop_may_be_tightened_at_will_and_not_loosened_past_the_bound(level, stop):
    script = {0: order("buy", shares=10), 1: order("protect", stop_loss_price=level)}
    played = gated([rules.StopLoss()], script, [100, 100, (100, 100, 40, 45)])
    assert fills(played.result)[1] == (2, -10, stop)


def test_after_a_tune_every_rule_runs_again():
    def at_least_sixty(order, view):
        return PASS if order.weight >= 0.6 else tune(weight=0.6, reason="too small")

    for book in [CAP, at_least_sixty], [at_least_sixty, CAP]:
        played = gated(book, {0: order("buy", weight=0.1)})
        assert played.result.orders.empty
        assert "did not settle" in played.said("veto")[0][1]


def test_a_tune_that_changes_nothing_is_a_pass():
    def clamp(order, view):
        return tune(weight=min(order.weight, 0.2), reason="clamped")

    assert held(gated([clamp], {0: order("buy", weight=0.7)}).result) == {"X": 20}
    assert gated([clamp], {0: order("buy", weight=0.1)}).statuses[0] == "ok"


def test_a_rule_cannot_change_an_order_behind_the_gate():
    def sly(order, view):
        order.weight = 1.0
        return PASS

    assert held(gated([CAP, sly], {0: order("buy", weight=0.1)}).result) == {"X": 10}


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        (lambda order, view: 1 / 0, "raised ZeroDivisionError"),
        (lambda order, view: None, "returned None"),
        (lambda order, view: True, "returned True"),
        (lambda order, view: tune(size=1, reason=""), "may only give numbers"),
        (lambda order, view: view["Q"], "Unknown symbol"),
        (lambda order: PASS, "raised TypeError"),
    ],
)
def test_a_rule_that_fails_stops_the_run_and_is_named_by_file_and_line(rule, words):
    with pytest.raises(AgentError, match=words) as caught:
        gated([rule], {0: order("buy", weight=0.1)})
    assert f"test_gate.py line {rule.__code__.co_firstlineno}" in str(caught.value)


def test_a_tune_to_nonsense_is_a_veto():
    book = [lambda order, view: tune(weight=float("nan"), reason="oops")]
    assert gated(book, {0: order("buy", weight=0.1)}).statuses[0] == "vetoed"


def test_no_rule_is_asked_about_an_exit():
    def only_the_first(order, view):
        return PASS if view.bar == 0 else veto("no")

    played = gated([only_the_first], {0: order("buy", shares=10), 2: order("sell")})
    assert fills(played.result) == [(1, 10, 100), (3, -10, 100)]


def test_an_agent_cannot_approve_its_own_orders():
    greedy = Proposal([order("buy", weight=1)])
    assert held(gated([CAP], {0: Decision("ok", greedy, greedy)}).result) == {"X": 50}


class HaltOnBarTwo:
    def on_bar(self, view):
        return halt("it is bar two") if view.bar == 2 else PASS


@pytest.mark.parametrize("fill", ["open", "close"])
@pytest.mark.parametrize(
    "sent", [None, order("cancel"), order("sell", weight=0.3), order("buy", weight=0.5)]
)
def test_nothing_that_the_agent_sends_undoes_a_halt(sent, fill):
    script = {0: [order("buy", shares=40), order("buy", shares=5, limit=90)], 2: sent}
    played = gated([HaltOnBarTwo()], script, [100, 100, 100, 100, 80], fill=fill)
    assert held(played.result) == {}
    assert played.said("halt") == [("HaltOnBarTwo", "it is bar two")]


def test_a_rule_starts_each_run_afresh():
    class Once:
        used = False

        def __call__(self, order, view):
            was, self.used = self.used, True
            return veto("once only") if was else PASS

    book = Rulebook(Once()).rules
    for _ in range(2):
        assert held(gated(book, {0: order("buy", shares=10)}).result) == {"X": 10}
