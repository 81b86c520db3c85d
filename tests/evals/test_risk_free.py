"""A risk-free rate in stored runs, forward tests, sweeps and suites."""

import numpy as np
import pandas as pd
import pytest

from support.markets import gappy
from tradetrial import evals
from tradetrial.agents import sma_cross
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
