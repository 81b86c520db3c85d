"""Verdicts from end to end, on agents whose true worth is known."""

import numpy as np
import pandas as pd
import pytest

from support import known_agents as known
from support.markets import FREE
from support.traders import scripted
from tradetrial.agents import buy_and_hold
from tradetrial.evals import compare, evaluate, open_run, open_suite, run
from tradetrial.sim import Decision, ProposedOrder, backtest, sample

YEARS = [2010, 2011, 2012]


def yearly(agent, market, **settings):
    return [backtest(agent, market, start=year, end=year, **settings) for year in YEARS]


def test_a_picker_with_perfect_foresight_is_better():
    market = known.factor_market(0)
    picker = known.Ranker(market, known.foresight(market))
    for results in backtest(picker, market), yearly(picker, market):
        found = compare({"picker": results})
        assert found["picker"].verdict == "better"
        assert found["picker"].timing_sharpe < found["buy_and_hold"].sharpe + 0.2


def test_momentum_on_noise_is_not_worse():
    outcomes = []
    for seed in range(6):
        market = known.factor_market(seed, symbols=10, sharpe=0)
        agent = known.Ranker(market, known.momentum(market, seed))
        outcomes.append(compare({"momentum": yearly(agent, market, **FREE)})["momentum"].verdict)
    assert outcomes.count("cannot_tell") >= 5


def test_buy_and_hold_is_the_same_even_when_it_buys_a_bar_late():
    def late(view):
        return [each.buy(weight=0.33) for each in view.assets] if view.bar == 1 else None

    keys = {"sample": ["AAPL", "IBM", "MSFT"], "periods": [2008, 2009]}
    found = evaluate(keys, agents=["buy_and_hold", late], thresholds={"verdict": "same"})
    assert [found[name].verdict for name in ("buy_and_hold", "late")] == ["same", "same"]
    assert found["late"].sentence == "late did the same as buy_and_hold over 503 days."
    assert found.passed


def churning(view):
    return view.asset.sell() if view.asset.shares else view.asset.buy(weight=1)


def shorting(view):
    return view.asset.cover(weight=1) if view.asset.weight < -1 else view.asset.short(weight=1)


def mistiming(view):
    return view.asset.buy(weight=1) if view.asset.feature("falls") else view.asset.sell()


@pytest.mark.parametrize(
    ("agent", "settings"),
    [(churning, {"commission": 0.005}), (shorting, {"shorts": True}), (mistiming, FREE)],
)
@pytest.mark.parametrize("start", [2003, 2009])
def test_losing_most_of_the_money_in_a_rising_market_is_worse(agent, settings, start):
    prices = sample().frame("AAPL")
    prices["falls"] = (prices["close"].diff().shift(-1) < 0) * 1.0
    span = {"start": start, "end": start + 2, "fill": "close"}
    found = compare({"loser": backtest(agent, {"X": prices}, **span, **settings)})
    assert found["buy_and_hold"].total_return > 3
    assert found["loser"].total_return < -0.8
    assert found["loser"].verdict == "worse"


def test_half_in_cash_in_a_rising_market_is_behind_but_not_worse():
    market = known.factor_market(1, bars=2520, symbols=1, sharpe=4)
    found = compare({"coin": backtest(known.Coin(0), market, **FREE)})
    [gap] = [each for each in found.comparisons if each.second == "buy_and_hold"]
    assert gap.high < 0
    assert found["coin"].verdict == "cannot_tell"


def test_a_coin_that_quits_when_it_is_losing_is_scored_as_it_traded():
    market = known.factor_market(2, bars=60, symbols=1, sharpe=0)
    results = [backtest(known.Coin(seed, quits_at=0.03), market) for seed in range(12)]
    failed = sum(bool(each.failure) for each in results)
    row = compare({"coin": results})["coin"]
    assert 0 < failed < 12
    growth = np.mean([np.log1p(each.metrics.total_return) for each in results])
    assert row.total_return == pytest.approx(np.expm1(growth))
    assert row.exposure == pytest.approx(np.mean([each.metrics.exposure for each in results]))
    assert row.turnover == pytest.approx(np.mean([each.metrics.turnover for each in results]))
    assert (row.verdict, row.ok_runs) == ("cannot_tell", 12 - failed)
    assert row.sentence.endswith(f"{failed} of its 12 runs failed.")


def test_a_run_that_raises_when_it_is_losing_is_scored_as_it_traded():
    market = known.factor_market(2, symbols=1, sharpe=0)
    agents = [
        {"name": name, "agent": known.Coin(0, 0.02, raises=name == "raises")}
        for name in ("raises", "refuses")
    ]
    found = evaluate({"data": market, "periods": YEARS}, agents=agents)
    assert {each.status for each in found.failures} == {"error", "failed"}
    results = yearly(known.Coin(0, 0.02), market)
    whole = np.prod([1 + each.metrics.total_return for each in results]) - 1
    raises, refuses = found["raises"], found["refuses"]
    assert raises.total_return == refuses.total_return == pytest.approx(whole)
    assert (raises.sharpe, raises.days) == (refuses.sharpe, found["buy_and_hold"].days)
    assert (raises.rank, bool(refuses.rank), found.passed) == (None, True, False)
    stored = [open_run(each.run_id) for each in found.runs if each.name == "refuses"]
    assert compare({"refuses": stored})["refuses"].sharpe == refuses.sharpe


def test_what_a_strategy_earns_under_a_model_that_never_answers_is_not_shown():
    mute = run("tuner", sample(), model=scripted("mute"), start=2012, end="2012-04")
    assert len(mute.fills)
    found = compare({"tuner": mute})
    assert (found["tuner"].verdict, found["tuner"].total_return) == ("failed", None)
    assert "tuner" not in found.curves


def test_a_run_with_no_usable_answer_counts_as_cash_beside_those_with_one():
    def agent(view):
        if view.time.year == 2011:
            return Decision("error", error="No.")
        return ProposedOrder("AAPL", "buy", 0.5) if view.bar % 20 == 0 else None

    results = yearly(agent, sample())
    found = compare({"agent": results})
    whole = np.prod([1 + each.metrics.total_return for each in results]) - 1
    assert found["agent"].total_return == pytest.approx(whole)
    assert found["agent"].days == found["buy_and_hold"].days
    assert "1 scored as cash" in found.notes[-1]


def test_drawdown_is_the_deepest_of_periods_that_are_years_apart():
    results = [backtest(buy_and_hold(), sample("IBM"), start=y, end=y) for y in (2002, 2005, 2008)]
    deepest = max(each.metrics.max_drawdown for each in results)
    assert compare({"held": results})["held"].max_drawdown == pytest.approx(deepest)


@pytest.mark.parametrize("rate", [None, 0.03])
def test_stocks_beside_crypto_count_on_every_day_of_the_period(rate):
    days = pd.date_range("2011", "2011-12-31")
    coin = pd.Series(100 * 1.01 ** np.arange(365), days)
    results = [
        backtest(buy_and_hold(), data, start=2011, end=2011, risk_free=rate)
        for data in (sample(), {"BTC": coin})
    ]
    row = compare({"held": results})["held"]
    whole = np.sqrt(np.prod([1 + each.metrics.total_return for each in results])) - 1
    assert (row.total_return, row.days) == (pytest.approx(whole), 364)
    assert row.annual_return == pytest.approx((1 + whole) ** (365 / 364) - 1)


def test_a_rows_curve_is_the_one_that_the_table_ranks():
    keys = {"sample": ["AAPL", "IBM"], "each_symbol": True, "periods": [2010, 2012]}
    found = evaluate(keys, agents=["sma_cross"])
    for row in found.rows:
        assert found.curves[row.name].iloc[-1] == pytest.approx(1 + row.total_return, rel=1e-5)
    assert found.curves.iloc[0].tolist() == [1, 1]
    assert found.curves.index[0] == pd.Timestamp("2010-01-04")
    assert open_suite().curves.equals(found.curves)


@pytest.mark.parametrize(("wiped", "left"), [(1, 0.8), (2, 0.6), (5, 0)])
def test_a_run_that_is_wiped_out_takes_only_its_own_share(wiped, left):
    def short(view):
        return view.asset.short(weight=1) if view.bar == 0 else None

    results = []
    for number in range(5):
        returns = np.zeros((40, 1))
        returns[10 + number] = 2 * (number < wiped)
        market = known.from_returns(returns)
        results.append(backtest(short, market, shorts=True, borrow_fee=0, **FREE))
    found = compare({"short": results})
    assert found["short"].total_return == pytest.approx(left - 1)
    assert found.by("year")["total_return"][0] == pytest.approx(left - 1)
    assert ("it lost" in found["short"].sentence) == (not left)


def test_an_agent_that_is_flat_until_the_last_days_gets_no_interval():
    def late(view):
        return view.asset.buy(weight=1) if view.bar == 247 else None

    row = compare({"late": backtest(late, sample(), start=2008, end=2008)})["late"]
    assert (row.verdict, row.sharpe_low, row.sharpe_high) == ("cannot_tell", None, None)
    assert row.detectable_gap is None or row.detectable_gap < 10


def test_a_month_is_not_called_a_day():
    months = sample().frame("AAPL")["close"]["2008":"2012"].resample("ME").last()
    found = compare({"held": backtest(buy_and_hold(), {"AAPL": months})})
    assert found["held"].sentence == "held did the same as buy_and_hold over 59 bars."
