"""Commission and slippage models."""

import math

import pytest

from support.markets import fills, market, order, play
from tradetrial.sim import (
    AgentError,
    FixedCommission,
    FixedSlippage,
    MinimumCommission,
    PercentageCommission,
    PerShareCommission,
    SalesTax,
    SettingError,
    VolumeSlippage,
)

DATA = market([(price, price, price, price, 1000) for price in (50, 50, 60)])
ROUND_TRIP = {0: order("buy", shares=100), 1: order("sell")}
ALL_IN = {0: order("buy", weight=1)}


@pytest.mark.parametrize(
    ("commission", "fees"),
    [
        (0.002, [10, 12]),
        (PercentageCommission(0.002), [10, 12]),
        (PerShareCommission(0.03), [3, 3]),
        (FixedCommission(7), [7, 7]),
        (SalesTax(0.001), [0, 6]),
        (PercentageCommission(0.002) + MinimumCommission(11), [11, 12]),
        (FixedCommission(1) + MinimumCommission(5) + SalesTax(0.001), [5, 11]),
        ({"rate": 0.001, "per_share": 0.01, "fixed": 2}, [8, 9]),
        (lambda shares, price: price if shares > 0 else 1, [50, 1]),
    ],
)
def test_commissions(commission, fees):
    result = play(DATA, ROUND_TRIP, commission=commission)
    assert result.fills["commission"].tolist() == pytest.approx(fees)
    assert result.metrics.costs == pytest.approx(sum(fees))
    assert result.metrics.final_equity == pytest.approx(11_000 - sum(fees))


@pytest.mark.parametrize(
    ("slippage", "prices"),
    [
        (FixedSlippage(0.01), [50.5, 59.4]),
        (VolumeSlippage(0.5), [50.25, 59.7]),  # 0.5 * (100 / 1000) ** 2
        (VolumeSlippage(0.5, rate=0.005), [50.5, 59.4]),
        (lambda shares, price, volume: abs(shares) / volume, [55, 54]),
    ],
)
def test_slippage(slippage, prices):
    result = play(DATA, ROUND_TRIP, slippage=slippage)
    assert result.fills["price"].tolist() == pytest.approx(prices)
    assert result.metrics.costs == pytest.approx(11_000 - result.metrics.final_equity)


@pytest.mark.parametrize(
    ("settings", "shares"),
    [
        ({"commission": FixedCommission(50)}, 199),
        ({"commission": FixedCommission(50.01)}, 198),
        ({"commission": MinimumCommission(120)}, 197),
        ({"commission": PerShareCommission(12.5)}, 160),
        ({"commission": lambda shares, price: shares**2 / 2}, 100),
        ({"commission": FixedCommission(25), "fractional": True}, 199.5),
        ({"slippage": VolumeSlippage(0.5)}, 196),  # 196 cost 9,988 and 197 cost 10,041.
    ],
)
def test_all_in_buys_the_most_that_the_costs_allow(settings, shares):
    result = play(DATA, ALL_IN, **settings)
    assert result.fills["shares"].item() == pytest.approx(shares)
    assert result.equity["cash"].min() >= 0


def test_a_fee_larger_than_the_sale_does_not_overdraw_the_account():
    script = {0: order("buy", shares=1), 1: order("sell")}
    result = play(market([10, 10, 2]), script, cash=15, commission=FixedCommission(5))
    assert fills(result) == [(1, 1, 10), (2, -1, 2)]
    assert result.metrics.final_equity == 0


def test_an_error_in_a_cost_model_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        play(DATA, ROUND_TRIP, commission=lambda shares, price: 1 / 0)


@pytest.mark.parametrize("fee", [-1, math.nan, math.inf])
def test_a_cost_model_must_give_a_cost(fee):
    with pytest.raises(AgentError, match="commission model gave"):
        play(DATA, ROUND_TRIP, commission=lambda shares, price: fee)


@pytest.mark.parametrize("volume", [0, math.nan])
@pytest.mark.parametrize("settings", [{"volume_cap": 0.1}, {"slippage": VolumeSlippage()}])
def test_settings_that_need_volume_are_refused_without_it(settings, volume):
    with pytest.raises(SettingError, match="no volume for X"):
        play(market([(5, 5, 5, 5, volume)] * 3), ALL_IN, **settings)
