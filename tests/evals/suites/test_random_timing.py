"""Random timing is a fair null: it has all that the agent has, except its timing."""

import numpy as np
import pandas as pd
import pytest

from tradetrial.agents import buy_and_hold, dip, random, sma_cross
from tradetrial.evals.suites.outcomes import outcome_of
from tradetrial.evals.suites.positions import positions
from tradetrial.evals.suites.random_timing import offsets
from tradetrial.sim import ProposedOrder, Simulation, backtest
from tradetrial.sim.data import sample


def timed(agent, data, shifts=12, **settings):
    result = backtest(agent, data, **settings)
    return result, outcome_of(result, result.market, result.settings, shifts, (0,)).performance


def walk(seed, bars=300):
    closes = 100 * np.cumprod(1 + np.random.default_rng(seed).normal(0, 0.01, bars))
    prices = {"open": np.append(100, closes[:-1]), "close": closes}
    prices |= {"high": np.maximum(*prices.values()), "low": np.minimum(*prices.values())}
    return pd.DataFrame(prices, pd.bdate_range("2020-01-01", periods=bars))


def flipping(view):
    if view.bar % 10 == 0:
        return ProposedOrder("AAPL", "short" if view.bar % 30 else "buy", 0.5)
    return None


@pytest.mark.parametrize("fill", ["open", "close"])
@pytest.mark.parametrize(
    ("agent", "symbols", "settings"),
    [
        (sma_cross(), ["AAPL"], {}),
        (dip(stop_loss=0.01, take_profit=0.01), ["AAPL"], {}),
        (random(), ["AAPL", "IBM", "MSFT"], {}),
        (flipping, ["AAPL"], {"shorts": True}),
    ],
    ids=["cross", "stopped within a bar", "three symbols", "long and short"],
)
def test_it_has_the_agents_exposure_and_turnover(agent, symbols, settings, fill):
    result, seen = timed(agent, sample(*symbols), start=2005, end=2012, fill=fill, **settings)
    assert seen.timing.turnover == pytest.approx(result.metrics.turnover, rel=0.1)
    assert seen.timing.exposure == pytest.approx(result.metrics.exposure, rel=0.05, abs=0.02)


def test_it_pays_the_agents_costs():
    flat = walk(0).assign(open=50.0, high=50.0, low=50.0, close=50.0)
    result, seen = timed(random(entry_chance=0.3, exit_chance=0.3), flat, commission=0.002)
    lost = np.prod(1 + seen.timing.returns, axis=1) - 1
    assert result.metrics.total_return < -0.05
    assert lost == pytest.approx(result.metrics.total_return, rel=0.04)


def test_buy_and_hold_has_no_timing_to_take_away():
    _, seen = timed(buy_and_hold(), sample(), start=2012, end=2012, fractional=True)
    assert seen.timing.returns == pytest.approx(np.tile(seen.returns, (12, 1)), abs=1e-5)


def test_a_trend_rule_is_neither_ahead_nor_behind_on_random_walks():
    gaps = []
    for seed in range(150):
        _, seen = timed(sma_cross(), walk(seed), start="2020-03-01", fractional=True)
        gaps.append(seen.returns.mean() - seen.timing.returns.mean())
    assert abs(np.mean(gaps)) < 2.5 * np.std(gaps) / np.sqrt(len(gaps))


def test_offsets_keep_away_from_both_ends_and_depend_on_the_seed_alone():
    drawn = offsets(400, 12, (0, 7))
    assert 100 <= min(drawn) < 120
    assert 280 < max(drawn) < 300
    assert drawn == offsets(400, 12, (0, 7)) != offsets(400, 12, (1, 7))


def test_positions_follow_a_split_and_its_odd_share():
    prices = walk(1, 60)
    prices.iloc[30:] /= 1.5
    prices["split"] = np.where(np.arange(60) == 30, 1.5, 1.0)

    def agent(view):
        orders = {5: ProposedOrder("X", "buy", shares=101), 45: ProposedOrder("X", "sell")}
        return orders.get(view.bar)

    result = backtest(agent, {"X": prices})
    assert result.fills["shares"].tolist() == [101, 151]
    held = positions(result, Simulation(result.market, result.settings).bar_data)
    assert held.weights[0] == pytest.approx(result.equity["exposure"].to_numpy(), rel=0.005)
    assert held.weights[0, -1] == 0
