"""Interest on cash and returns over it, worked out by hand."""

import numpy as np
import pandas as pd
import pytest

from support.markets import FREE, gappy, market, order, play
from tradetrial.sim import DataError, SettingError, Signals, TradingEnv, backtest, load

NIGHT = 1.05 ** (1 / 365) - 1
BUY_HALF = {0: order("buy", shares=50)}


def rates(**by_date):
    """A series in percent a year, from keywords such as `jan_03=5`."""
    dates = pd.to_datetime([f"2024_{day}" for day in by_date], format="%Y_%b_%d")
    return pd.Series(by_date.values(), dates, name="percent_a_year")


def paid(result, kind="cash_interest"):
    return result.cashflows.query("kind == @kind")["amount"].tolist()


def test_cash_earns_the_rate_in_365_days_and_has_no_sharpe_ratio():
    year = market([100] * 262)  # Monday 2024-01-01 to Tuesday 2024-12-31.
    result = play(year, {}, risk_free="5%")
    metrics = result.metrics
    assert metrics.final_equity == pytest.approx(10_500, abs=1e-7)
    assert (metrics.sharpe, metrics.sortino, metrics.costs, metrics.fills) == (None, None, 0, 0)
    assert sum(paid(result)) == pytest.approx(500)
    assert result.equity["risk_free"].tolist() == pytest.approx(result.equity["equity"].tolist())


def test_only_idle_cash_earns_and_a_weekend_is_three_nights():
    result = play(market([100] * 6), BUY_HALF, risk_free=0.05)
    left = 5_000 + 10_000 * NIGHT
    nights = [left * (1 + NIGHT) ** n * NIGHT for n in range(3)]
    weekend = left * (1 + NIGHT) ** 3 * ((1 + NIGHT) ** 3 - 1)
    assert paid(result) == pytest.approx([10_000 * NIGHT, *nights, weekend])
    assert result.trades["pnl"].tolist() == [0]


def test_without_a_rate_cash_earns_nothing():
    result = play(market([100] * 6), BUY_HALF)
    assert result.cashflows.empty
    assert result.equity["risk_free"].isna().all()


def test_a_negative_rate_is_charged():
    result = play(market([100] * 262), {}, risk_free="-0.5%")
    assert result.metrics.final_equity == pytest.approx(9_950)


def test_a_shorts_proceeds_earn_the_rate():
    script = {0: order("short", shares=50)}
    result = play(
        market([100] * 2), script, risk_free=0.05, shorts=True, borrow_fee=0, fill="close"
    )
    assert paid(result) == pytest.approx([15_000 * NIGHT])


@pytest.mark.parametrize(
    ("interest", "owed"), [(0.0, 10_000 * NIGHT), (0.08, 10_000 * 0.08 / 252)], ids=["low", "high"]
)
def test_a_loan_never_costs_less_than_the_rate(interest, owed):
    terms = {"leverage": 2, "interest": interest, "fill": "close"}
    result = play(market([100] * 2), {0: order("buy", shares=200)}, risk_free=0.05, **terms)
    assert paid(result) == []
    assert -sum(paid(result, "interest")) == pytest.approx(owed) == result.metrics.costs


def test_ratios_and_alpha_are_of_returns_over_the_rate():
    prices, index = gappy(1), gappy(2)
    script = {0: order("buy", "ASSET", weight=0.6)}
    result = play(prices, script, risk_free=0.05, benchmark=index)
    cash = 1.05 ** (np.diff(prices.index) / np.timedelta64(365, "D")) - 1
    returns = result.equity["equity"].pct_change().to_numpy()[1:]
    own, theirs = returns - cash, index["Close"].pct_change().to_numpy()[1:] - cash
    beta, alpha = np.polyfit(theirs, own, 1)
    metrics, root = result.metrics, 252**0.5
    assert metrics.sharpe == pytest.approx(own.mean() / own.std(ddof=1) * root)
    assert metrics.sortino == pytest.approx(
        own.mean() / (own.clip(max=0) ** 2).mean() ** 0.5 * root
    )
    assert metrics.volatility == pytest.approx(returns.std(ddof=1) * root)
    assert (metrics.alpha, metrics.beta) == pytest.approx((alpha * 252, beta))


def test_an_array_strategy_earns_on_its_idle_bars_too():
    class Late:
        def signals(self, prices):
            return Signals(np.arange(len(prices)) == 200, weight=0.5)

    script = {200: order("buy", "ASSET", weight=0.5)}
    arrays = backtest(Late(), gappy(3), risk_free=0.05, cash=10_000, **FREE)
    assert arrays.metrics == play(gappy(3), script, risk_free=0.05).metrics


def test_a_rate_earns_only_from_the_close_of_its_date():
    result = play(market([100] * 4), {}, risk_free=rates(jan_01=0, jan_03=5, jan_04=90))
    assert result.equity["cash"].tolist() == pytest.approx([1e4, 1e4, 1e4, 1e4 * (1 + NIGHT)])


def test_intraday_bars_are_paid_once_a_night():
    hours = pd.to_datetime([f"2024-01-0{day} {hour}:00" for day in (4, 5, 8) for hour in (10, 15)])
    flows = play(market([100] * 6, times=hours), {}, risk_free=0.05).cashflows
    assert flows["time"].tolist() == [hours[2], hours[4]]
    assert flows["amount"].sum() == pytest.approx(10_000 * (1.05 ** (4 / 365) - 1))


def test_a_series_is_carried_for_a_month_and_no_longer():
    series = rates(jan_01=5, jan_02=5, jan_03=5)
    carried = play(market([100] * 60), {}, risk_free=series, end="2024-02-02")
    assert carried.metrics.final_equity == pytest.approx(10_000 * 1.05 ** (32 / 365))
    with pytest.raises(DataError, match="no value between 2024-01-03 and 2024-03-22"):
        play(market([100] * 60), {}, risk_free=series)


def test_a_series_that_starts_late_is_refused():
    with pytest.raises(DataError, match="starts after the run does, on 2024-01-01"):
        play(market([100] * 20), {}, risk_free=rates(jan_15=5, jan_16=5))


def test_only_the_rates_that_a_run_can_know_count_in_its_data():
    def digest(rate):
        return load(market([100] * 3), risk_free=rate).until("2024-01-03").digest()

    known = {"jan_01": 5, "jan_02": 5}
    assert digest(rates(**known, jan_04=1)) == digest(rates(**known, jan_04=2))
    assert digest(rates(**known, jan_03=1)) != digest(rates(**known, jan_03=2))
    assert digest("4%") == digest(0.04) != digest(0.05) != digest(None)


def test_an_episode_earns_from_its_own_first_bar():
    env = TradingEnv(gappy(4), risk_free=0.05, random_start=True, max_steps=10, cash=10_000)
    env.reset(seed=1)
    curve = env.result().equity
    assert curve["time"][0] > pd.Timestamp("2020-03-01")
    assert curve[["equity", "risk_free"]].to_numpy().tolist() == [[10_000, 10_000]]


@pytest.mark.parametrize("given", [4, "4", "four", "4,5%", True, float("nan")])
def test_a_number_that_is_no_rate_is_refused(given):
    with pytest.raises(SettingError, match=r"such as 4% or 0\.04"):
        load(market([100]), risk_free=given)
