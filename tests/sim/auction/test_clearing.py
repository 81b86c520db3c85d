"""The auction against brute force and hand arithmetic."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tradetrial.sim import SettingError
from tradetrial.sim.auction import Event, Exchange, Orders, Terms, clear
from tradetrial.sim.auction.clearing import BUY, CROSSED, HIGHEST_LIMIT, NO_CASH, SELL, admit

TRADERS = 5
LIMITS, SHARES = st.integers(1, 12), st.integers(1, 6)


def orders(limits=LIMITS, shares=SHARES):
    row = st.tuples(st.integers(0, TRADERS - 1), st.sampled_from([BUY, SELL]), limits, shares)
    return st.lists(row, max_size=14)


def accounts(most):
    return st.lists(st.integers(0, most), min_size=TRADERS, max_size=TRADERS)


def volume_at(rows, price):
    bought = sum(n for _, side, limit, n in rows if side == BUY and limit >= price)
    return min(bought, sum(n for _, side, limit, n in rows if side == SELL and limit <= price))


def cleared(rows, seed=0):
    price, filled = clear(Orders.of(rows), np.random.default_rng(seed))
    return price, filled.tolist()


@given(orders(), st.integers(0, 9))
def test_the_price_trades_the_most_shares_and_serves_better_limits_first(rows, seed):
    price, filled = cleared(rows, seed)
    most = max(volume_at(rows, each) for each in range(14))
    assert (price is None) == (most == 0)
    for wanted in BUY, SELL:
        assert sum(n for row, n in zip(rows, filled, strict=True) if row[1] == wanted) == most
    for (_, side, limit, shares), got in zip(rows, filled, strict=True) if price else ():
        edge = side * (limit - price)
        assert got == (shares if edge > 0 else 0 if edge < 0 else min(max(got, 0), shares))


huge = orders(LIMITS | st.just(HIGHEST_LIMIT), SHARES | st.just(10**18))


@given(st.lists(huge, min_size=1, max_size=4), accounts(60), accounts(8).filter(any))
def test_cash_and_shares_are_conserved_and_nobody_passes_a_budget(rounds, cash, shares):
    exchange = Exchange(Terms(), cash, shares)
    for rows in rounds:
        exchange.open()
        before, held = exchange.cash.tolist(), exchange.shares.tolist()
        book = exchange.close([Orders.of(rows)])
        past = exchange.history[-1]
        price, dividend = round(100 * (past.price or 0)), round(100 * past.dividend)
        columns = [each.tolist() for each in (*book.orders, book.allowed, book.filled)]
        for trader in range(TRADERS):
            own = [row[1:] for row in zip(*columns, strict=True) if row[0] == trader]
            assert sum(lim * ok for side, lim, _, ok, _ in own if side == BUY) <= before[trader]
            assert sum(ok for side, _, _, ok, _ in own if side == SELL) <= held[trader]
            assert all(0 <= got <= ok <= asked for _, _, asked, ok, got in own)
            assert all(side * (lim - price) >= 0 for side, lim, _, _, got in own if got)
            assert len({side for side, *_, got in own if got}) <= 1
            bought = sum(side * got for side, *_, got in own)
            assert exchange.shares[trader] == held[trader] + bought
            paid = dividend * (held[trader] + bought)
            assert exchange.cash[trader] == before[trader] - bought * price + paid
        assert exchange.shares.sum() == sum(shares)
        assert exchange.cash.sum() == sum(before) + dividend * sum(shares)


def test_the_price_is_the_middle_of_those_that_clear():
    rows = [(0, BUY, 120, 2), (1, BUY, 104, 5), (2, SELL, 90, 2), (3, SELL, 110, 1)]
    # Two shares trade anywhere from 90 to 120, but under 104 or over 110 someone is left wanting.
    assert cleared(rows) == (107, [2, 0, 2, 0])


def test_a_tie_is_broken_by_the_seed_and_favours_no_trader():
    rows = [(0, BUY, 10, 1), (1, BUY, 10, 1), (2, SELL, 10, 1)]
    firsts = [cleared(rows, seed)[1][0] for seed in range(200)]
    assert 75 < sum(firsts) < 125
    assert firsts[:20] == [cleared(rows, seed)[1][0] for seed in range(20)]


def test_later_orders_are_cut_to_the_cash_and_nobody_trades_with_themselves():
    rows = [(0, BUY, 30, 2), (0, BUY, 20, 5), (1, BUY, 50, 1), (1, SELL, 50, 1)]
    allowed, reasons = admit(Orders.of(rows), np.array([100, 100]), np.array([0, 1]))
    assert (allowed.tolist(), reasons.tolist()) == ([2, 2, 0, 1], [0, NO_CASH, CROSSED, 0])


def values(terms):
    exchange = Exchange(terms, [10_000, 0], [1, 0])
    floors = [(exchange.open(), exchange.close([]))[0] for _ in range(terms.rounds)]
    return [floor.value for floor in floors], floors, exchange


def test_the_classic_design_starts_at_360_and_falls_by_24():
    worth, exchange = values(Terms())[0], values(Terms(rounds=60))[2]
    assert worth == pytest.approx([3.60 - 0.24 * n for n in range(15)])
    assert {each.dividend for each in exchange.history} == {0, 0.08, 0.28, 0.60}


def test_interest_is_paid_in_whole_cents_and_discounts_the_value():
    worth, _, exchange = values(Terms(rounds=2, dividends=[0.29], interest=0.29, buyback=1))
    assert worth == pytest.approx([1, 1])
    assert exchange.cash[0] == 12_929 + 3_749 + 29


def test_a_shock_is_not_known_before_its_round():
    shock = Event(round=2, scale=0.5, cash=-1, news="Flood")
    worth, floors, exchange = values(Terms(rounds=3, dividends=[1], events=[shock]))
    assert worth == [3, 1, 0.5]
    assert [floor.news for floor in floors[:2]] == [(), ((2, "Flood"),)]
    assert exchange.cash.tolist() == [10_000 + 100 - 100 + 50 + 50, 0]


def test_money_that_cents_cannot_count_is_refused():
    with pytest.raises(SettingError, match="trillion"):
        Exchange(Terms(rounds=2_000, interest=0.05), [100, 100], [1, 1])
