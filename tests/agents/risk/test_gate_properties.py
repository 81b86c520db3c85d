"""No proposal gets past any rule, in any order of the rules, and exits always get through.

The checks read the broker's own account. Prices stand still and trading is free, so that nothing
but an order can move a weight.
"""

import math

from hypothesis import given, settings
from hypothesis import strategies as st

from support.kit import trial
from support.markets import FREE, market, order
from tradetrial.agents import Rulebook, rules
from tradetrial.sim import Proposal, ProposedOrder

SYMBOLS = ("X", "Y", "Z")
STILL = market({symbol: [100] * 6 for symbol in SYMBOLS})
SLACK = 1e-6

WILD = st.sampled_from([math.nan, math.inf, -math.inf, -1, 0, 1e300, 1e-300, 5, True, "much"])
SIZES = st.one_of(
    st.fixed_dictionaries({"weight": st.sampled_from([0.05, 0.2, 0.35, 0.9, 3.0])}),
    st.fixed_dictionaries({"shares": st.sampled_from([3, 15, 28, 55, 400])}),
    st.fixed_dictionaries({"cash_fraction": st.sampled_from([0.1, 0.3, 0.6, 1.0])}),
    st.dictionaries(st.sampled_from(["weight", "shares", "cash_fraction"]), WILD, max_size=2),
)
EXTRAS = st.one_of(
    st.just({}),
    st.just({}),
    st.dictionaries(
        st.sampled_from(["limit", "stop"]), st.sampled_from([60, 100, 140]), max_size=1
    ),
    st.dictionaries(
        st.sampled_from(["stop_loss", "take_profit", "trailing_stop", "expires"]),
        st.sampled_from([0.001, 0.05, 0.9]) | WILD,
        max_size=2,
    ),
    st.dictionaries(
        st.sampled_from(["stop_loss_price", "take_profit_price"]),
        st.sampled_from([1, 95, 105, 900]),
        max_size=2,
    ),
)
ACTIONS = ["buy"] * 4 + ["short"] * 3 + ["sell", "cover", "protect", "cancel", "hold", "yolo"]
ORDERS = st.builds(
    lambda symbol, action, size, extras: ProposedOrder(
        symbol, action, **({} if action == "protect" else size), **extras
    ),
    st.sampled_from(["X", "X", "X", "Y", "Y", "Y", "Z", "NOPE", None]),
    st.sampled_from(ACTIONS),
    SIZES,
    EXTRAS,
)
PROPOSALS = st.builds(
    Proposal,
    st.lists(ORDERS, max_size=6),
    confidence=st.sampled_from([0.9, 0.9, 0.9, 0.1, math.nan]),
)
BOOK = [
    rules.MaxWeight(0.4),
    rules.MaxOrder(0.3),
    rules.MaxGross(0.7),
    rules.CashReserve(0.35),
    rules.NoLeverage(),
    rules.StopLoss(0.02, 0.1),
    rules.TakeProfit(0.03, 0.2),
    rules.AllowedSymbols(["X", "Y"]),
    rules.MinConfidence(0.5),
    rules.DrawdownHalt(),
    rules.DailyLossHalt(),
]
BROKERS = st.fixed_dictionaries(
    {
        "fill": st.sampled_from(["open", "close"]),
        "shorts": st.booleans(),
        "leverage": st.sampled_from([1, 3]),
        "fractional": st.booleans(),
    }
)
OPTIONS = FREE | {"cash": 10_000, "borrow_fee": 0, "interest": 0}


@settings(max_examples=250)
@given(st.lists(PROPOSALS, min_size=4, max_size=4), st.permutations(BOOK), st.booleans(), BROKERS)
def test_no_proposal_gets_an_order_past_any_rule(proposals, book, long_only, broker):
    def agent(view):
        assert view.exposure <= 0.65 + SLACK
        assert view["Z"].shares == 0
        for asset in view.assets:
            assert (0 if long_only else -0.4 - SLACK) <= asset.weight <= 0.4 + SLACK
            if asset.shares:
                sign, target = math.copysign(1, asset.shares), asset.take_profit_price
                assert sign * (100 - asset.stop_loss_price) <= 10 + SLACK
                assert target is None or 3 - SLACK <= sign * (target - 100) <= 20 + SLACK
        return proposals[view.bar] if view.bar < len(proposals) else None

    book = Rulebook(*book, *[rules.LongOnly()] * long_only)
    result = trial(agent, data=STILL, rulebook=book, **OPTIONS, **broker).result
    doubtful = [bar for bar, each in enumerate(proposals) if not each.confidence >= 0.5]
    entries = result.orders[result.orders["action"].isin(["buy", "short"])]
    assert not entries["decision_id"].isin(doubtful).any()
    assert entries["symbol"].isin(["X", "Y"]).all()


@settings(max_examples=100)
@given(st.lists(ORDERS, max_size=8), st.permutations(range(3)), BROKERS)
def test_the_turnover_cap_holds_for_any_orders(orders, turn, broker):
    book = [rules.MaxTurnover(0.5), rules.MaxOrder(0.2), rules.LongOnly()]
    book = Rulebook(*(book[index] for index in turn))
    result = trial(lambda _: orders, data=STILL, rulebook=book, **OPTIONS, **broker).result
    bought = result.fills.loc[result.fills["side"] == "buy", "shares"]
    assert bought.sum() <= 50 + SLACK


@settings(max_examples=100)
@given(st.lists(ORDERS, max_size=5), st.permutations(BOOK), st.sampled_from([1, -1]), BROKERS)
def test_an_exit_gets_through_whatever_else_is_proposed(others, book, sign, broker):
    def closed_after_the_first_bar(order, view):
        return rules.PASS if view.bar == 0 else rules.veto("closed")

    def agent(view):
        if view.bar == 0:
            return order("buy" if sign > 0 else "short", weight=0.25)
        assert view["X"].shares == (25 * sign if view.bar == 1 else 0)
        return Proposal([*others, view["X"].exit()], confidence=0) if view.bar == 1 else None

    book = Rulebook(*book, closed_after_the_first_bar, rules.MinHolding(9), rules.MaxTurnover(0.25))
    trial(agent, data=STILL, rulebook=book, **OPTIONS, **broker | {"shorts": True})
