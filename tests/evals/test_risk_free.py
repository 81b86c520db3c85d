"""A risk-free rate in stored runs, forward tests, sweeps and suites."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from support.markets import gappy
from tradetrial import evals
from tradetrial.agents import sma_cross
from tradetrial.evals.whatifs import forward as forwarding
from tradetrial.sim import DataError, backtest

PRICES = gappy(5, 300)
YEAR = pd.Timedelta(days=365)


def write_rates(file, percent, until):
    dates = pd.bdate_range("2020-01-01", until).rename("observation_date")
    pd.Series(percent, dates, name="DGS3MO").to_csv(file)
    return file


def sharpe_over(rate, curve):
    cash = (1 + rate) ** (curve["time"].diff() / YEAR) - 1
    excess = (curve["equity"].pct_change() - cash).dropna()
    return excess.mean() / excess.std() * 252**0.5


def test_a_series_is_stored_with_the_run_and_counts_in_its_id(tmp_path):
    def run(percent, until):
        rates = write_rates(tmp_path / "bills.csv", percent, until)
        return evals.run("sma_cross", PRICES, end="2020-06", risk_free=rates, store=tmp_path / "s")

    first = run(5.0, "2020-07-31")
    assert run(5.0, "2020-12-31").run_id == first.run_id != run(4.0, "2020-07-31").run_id
    (tmp_path / "bills.csv").unlink()
    again = evals.replay(first.run_id, store=tmp_path / "s")
    assert again.record.risk_free == "bills.csv"
    assert again.metrics.sharpe == pytest.approx(sharpe_over(0.05, again.equity))


def test_forward_reads_newer_rates_and_keeps_what_was_earned(tmp_path):
    rates, store = write_rates(tmp_path / "bills.csv", 5.0, "2020-03-20"), tmp_path / "s"
    evals.run("cash", PRICES[:"2020-03-31"], risk_free=rates, store=store)
    with pytest.raises(DataError, match="no value between 2020-03-20 and 2020-06-30"):
        evals.forward("latest", PRICES[:"2020-06-30"], store=store)
    write_rates(rates, 2.0, "2020-06-30")  # The past is revised too.
    done = evals.forward("latest", PRICES[:"2020-06-30"], store=store).run
    expected = 100_000 * 1.05 ** (90 / 365) * 1.02 ** (91 / 365)
    assert done.metrics.final_equity == pytest.approx(expected)
    evals.forward("latest", PRICES[:"2020-07-31"], risk_free="1%", store=store)
    done = evals.forward("latest", PRICES[:"2020-08-31"], store=store).run
    assert done.metrics.final_equity == pytest.approx(expected * 1.01 ** (62 / 365))
    evals.replay(done.run_id, store=store)


def test_a_live_score_is_over_the_rate(tmp_path, monkeypatch):
    run = evals.run("buy_and_hold", PRICES[:1], risk_free=0.5, store=tmp_path)
    for count in range(1, 5):
        evening = PRICES.index[count - 1].to_pydatetime() + timedelta(hours=22)
        monkeypatch.setattr(forwarding, "utc_now", lambda evening=evening: evening)
        done = evals.forward(run.run_id, PRICES[:count], store=tmp_path)
    assert done.live.bars == 3
    assert done.live.sharpe == pytest.approx(sharpe_over(0.5, done.run.equity))


def test_a_forward_test_cannot_take_a_rate_on_midway(tmp_path):
    evals.run("cash", PRICES[:50], store=tmp_path)
    with pytest.raises(DataError, match="has no risk-free rate"):
        evals.forward("latest", PRICES, risk_free=0.05, store=tmp_path)


def test_a_sweep_ranks_by_the_sharpe_ratio_over_the_rate():
    found = evals.sweep("sma_cross", PRICES, {"fast": [5, 8]}, risk_free="20%", walk_forward=1)
    curves = [backtest(sma_cross(fast=fast), PRICES, risk_free=0.2).equity for fast in (5, 8)]
    expected = [sharpe_over(0.2, each) for each in curves]
    assert np.sort(found.table["sharpe"]) == pytest.approx(np.sort(expected))
    assert found.folds["test_sharpe"][0] == pytest.approx(
        sharpe_over(0.2, found.out_of_sample.equity)
    )


def test_a_suite_subtracts_the_rate_from_sharpe_ratios_and_not_from_returns(tmp_path):
    found = evals.evaluate(
        agents=["sma_cross", "cash"], data=PRICES, benchmark=PRICES, risk_free="20%", store=tmp_path
    )
    curve, row = backtest(sma_cross(), PRICES, risk_free=0.2).equity, found["sma_cross"]
    assert row.sharpe == pytest.approx(sharpe_over(0.2, curve))
    assert row.total_return == pytest.approx(curve["equity"].iloc[-1] / 100_000 - 1)
    assert row.max_drawdown == pytest.approx(curve["drawdown"].max())
    index = curve.assign(equity=PRICES["Close"].to_numpy())
    assert found["the benchmark"].sharpe == pytest.approx(sharpe_over(0.2, index))
    idle, years = found["cash"], (PRICES.index[-1] - PRICES.index[0]) / YEAR
    assert (idle.verdict, idle.sharpe) == ("never_traded", None)
    assert idle.total_return == pytest.approx(1.2**years - 1)


def test_interest_gives_no_edge_to_an_agent_or_to_its_chance_control():
    def timid(view):
        return view.asset.buy(weight=0.01) if view.bar == 0 else None

    result = backtest(timid, PRICES, risk_free="20%", fractional=True)
    found = evals.compare({"timid": result})
    assert found["timid"].verdict != "better"
    # Without the subtraction both would be over 20.
    assert found["timid"].timing_sharpe == pytest.approx(found["buy_and_hold"].sharpe, abs=0.5)
    assert evals.stats.track(result).sharpe == pytest.approx(sharpe_over(0.2, result.equity))


def test_a_failed_run_that_counts_as_cash_earns_the_rate():
    def too_small(view):
        return view.asset.buy(weight=1e-6)

    failed = backtest(too_small, PRICES, risk_free=0.2)
    traded = backtest(sma_cross(), PRICES, risk_free=0.2)
    growth = traded.metrics.final_equity * traded.equity["risk_free"].iloc[-1] / 100_000**2
    row = evals.compare({"both": [failed, traded]})["both"]
    assert row.total_return == pytest.approx(growth**0.5 - 1)


def test_a_suite_refuses_a_short_series_before_it_runs(tmp_path):
    rates = write_rates(tmp_path / "bills.csv", 5.0, "2020-03-20")
    with pytest.raises(DataError, match="no value between"):
        evals.evaluate(agents="sma_cross", data=PRICES, risk_free=rates, store=tmp_path / "s")
    assert not (tmp_path / "s").exists()
