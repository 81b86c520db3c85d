"""Each strategy on a few bars, worked by hand. There are no costs, and the cash is 10,000."""

import numpy as np
import pandas as pd
import pytest
from pydantic import TypeAdapter

from tradetrial.agents.parts import build
from tradetrial.agents.strategies import (
    STRATEGIES,
    breakout,
    buy_and_hold,
    cash,
    dip,
    grid,
    random,
    rebalance,
    rsi_reversion,
    sma_cross,
)
from tradetrial.sim import SettingError, backtest, sample
from tradetrial.sim.agent import as_agent
from tradetrial.sim.data import synthetic


def bars(*rows, days=None):
    """A bar is one price, or its open, high, low and close."""
    table = [row if isinstance(row, tuple) else (row,) * 4 for row in rows]
    index = pd.to_datetime(days) if days else pd.bdate_range("2024-01-01", periods=len(rows))
    return pd.DataFrame(table, index, ["open", "high", "low", "close"], dtype=float)


def fills(strategy, data):
    """Each fill as (bar, signed shares, price)."""
    result = backtest(strategy, data, cash=10_000, commission=0, slippage=0)
    times = result.equity["time"].tolist()
    return [
        (times.index(row.time), row.shares * (1 if row.side == "buy" else -1), round(row.price, 6))
        for row in result.fills.itertuples()
    ]


def test_sma_cross_buys_with_half_the_cash_and_sells_all():
    # The averages of 2 and 3 are 103 and 102 on bar 3, and 98 and 102 on bar 5.
    prices = bars(100, 100, 100, 106, 110, 86, 90)
    assert fills(sma_cross(fast=2, slow=3), prices) == [(4, 45, 110), (6, -45, 90)]


@pytest.mark.parametrize(
    ("last", "price"), [((100, 106, 99, 104), 105), ((100, 101, 96, 98), 97)], ids=["gain", "loss"]
)
def test_dip_buys_a_tenth_two_percent_under_the_average_and_leaves_by_its_brackets(last, price):
    # 101 is 1.9% under its average of 102.9. Then 100.5 is 2.2% under 102.775.
    prices = bars(*[103] * 19, 101, 100.5, (100, 102, 100, 102), last)
    assert fills(dip(), prices) == [(21, 10, 100), (22, -10, price)]


def test_rsi_reversion_buys_when_oversold_and_sells_when_overbought():
    # Wilder's average gain and loss are 1 and 1, 0.5 and 2.5, 1.25 and 1.25, then 3.625 and 0.625:
    # an RSI of 50, 16.7, 50 and 85.3.
    prices = bars(102, 104, 102, 98, 100, 106, 107)
    assert fills(rsi_reversion(period=2), prices) == [(4, 50, 100), (6, -50, 107)]


def test_a_price_that_never_moved_is_not_oversold():
    assert fills(rsi_reversion(), bars(*[100] * 30)) == []


def test_breakout_needs_a_close_past_all_those_before_it():
    # Bar 3 only equals the high of 102, and bar 7 the low of 104.
    prices = bars(100, 102, 101, 102, 103, 104, 105, 104, 103, 99)
    assert fills(breakout(entry_bars=3, exit_bars=2), prices) == [(5, 48, 104), (9, -48, 99)]


def test_grid_buys_at_each_rung_and_sells_one_rung_higher():
    # A slice is 10% of the equity at the open. Each bar's orders come from the average before it:
    #   100: buy at 90, for 1,000.
    #   95: buy at 76.95, up to 20% of 10,000. That is 1,153.55 more, or 14 shares.
    #   84: sell at 75.60, which the bar opens above, down to 10% of 9,882.70 at 78: 12 shares.
    #   79: sell the rest at 79. The bar opens at 80.
    prices = bars(100, 100, (100, 100, 89, 90), (90, 90, 76, 78), (78, 80, 78, 80), 80)
    ladder = grid(period=2, step=0.1, levels=2, allocation=0.2)
    assert fills(ladder, prices) == [(2, 11, 90), (3, 14, 76.95), (4, -13, 78), (5, -12, 80)]


def test_grid_catches_up_on_the_rungs_that_a_close_has_passed():
    # The average is 90 and the rungs are 81, 72.90 and 65.61: 70 is past two, so 20% is bought.
    ladder = grid(period=3, step=0.1, levels=3, allocation=0.3)
    assert fills(ladder, bars(100, 100, 70, 70)) == [(3, 28, 70)]


def test_rebalance_trades_back_to_equal_weights_once_a_month():
    days = ["2024-01-29", "2024-01-30", "2024-01-31", "2024-02-01", "2024-02-02"]
    prices = {"A": bars(100, 100, 125, 125, 125, days=days), "B": bars(*[50] * 5, days=days)}
    # In February the equity is 11,250: half is 45 of A, and the 625 freed buy 12 of B.
    opening = [(1, 50, 100), (1, 100, 50)]
    assert fills(rebalance(), prices) == [*opening, (4, -5, 125), (4, 12, 50)]
    assert fills(rebalance(tolerance=0.12), prices) == opening


def test_rebalance_keeps_no_cash_for_a_symbol_that_is_not_listed_yet():
    prices = {"A": bars(100, 100, 100), "B": bars(50, 50, 50).iloc[2:]}
    assert fills(rebalance(), prices) == [(1, 100, 100)]


def test_buy_and_hold_spreads_the_cash_and_cash_does_nothing():
    prices = {"A": bars(100, 125, 90), "B": bars(50, 40, 45)}
    assert fills(buy_and_hold(), prices) == [(1, 40, 125), (1, 125, 40)]
    assert fills(cash(), prices) == []


def test_random_with_certain_chances_trades_on_every_bar():
    always = random(entry_chance=1, exit_chance=1)
    assert fills(always, bars(100, 100, 110, 105)) == [(1, 50, 100), (2, -50, 110), (3, 50, 105)]


def dates(strategy, data, **settings):
    found = backtest(strategy, data, **settings).fills
    return list(zip(found["time"], found["side"], strict=True))


def test_random_depends_on_its_seed_and_not_on_prices_warm_up_or_end():
    market, span = synthetic(seed=1), {"start": "2020-06"}
    whole = dates(random(seed=3), market, **span)
    assert whole == dates(random(seed=3), synthetic(seed=2), warmup=5, **span)
    assert whole != dates(random(seed=4), market, **span)
    early = dates(random(seed=3), market, end="2021-06", **span)
    assert 5 < len(early) < len(whole)
    assert early == whole[: len(early)]


def test_random_is_long_as_often_as_its_chances_say_and_draws_for_each_symbol():
    strategy = random(entry_chance=0.1, exit_chance=0.3, allocation=1)
    result = backtest(strategy, synthetic(bars=4000, symbols=2, volatility=0.005), commission=0)
    assert result.metrics.exposure == pytest.approx(0.1 / (0.1 + 0.3), abs=0.03)
    assert result.fills["time"].duplicated().mean() < 0.15


@pytest.mark.parametrize("name", STRATEGIES)
def test_a_new_instance_on_every_bar_trades_as_one_instance_does(name):
    make, market = STRATEGIES[name], sample("AAPL", "IBM")
    span = {"start": "2012", "warmup": 60, "every": getattr(make, "every", None)}
    per_bar = backtest(lambda view: as_agent(make()).decide(view), market, **span)
    pd.testing.assert_frame_equal(per_bar.fills, backtest(make(), market, **span).fills)


@pytest.mark.parametrize("name", STRATEGIES)
def test_no_strategy_looks_ahead(name):
    market = sample("AAPL", "FB")
    whole = backtest(STRATEGIES[name](), market, start="2012").equity["equity"]
    for end in ("2012-03-07", "2012-05-18", "2012-10-02"):
        part = backtest(STRATEGIES[name](), market, start="2012", end=end).equity["equity"]
        assert np.array_equal(part, whole[: len(part)])


@pytest.mark.parametrize("name", STRATEGIES)
def test_each_parameter_works_at_its_bounds_and_is_refused_past_them(name):
    make, market = STRATEGIES[name], sample()
    for key, schema in TypeAdapter(make).json_schema()["properties"].items():
        low, high = schema.get("minimum", schema["maximum"] / 100), schema["maximum"]
        for value in (low, high):
            orders = backtest(make(**{key: value}), market, start="2012-10").orders
            assert not orders["reason"].str.contains("usable|above 0|fraction").any()
        for value in (low - 1, high + 1):
            with pytest.raises(SettingError, match=f"for {key}"):
                build(make, **{key: value})
