"""Results on real prices that were worked out elsewhere."""

import pandas as pd
import pytest

from support import shared
from support.markets import FREE
from tradetrial.agents.strategies import buy_and_hold, sma_cross
from tradetrial.sim import backtest, load

AAPL = "largecaps/AAPL.csv", "2023", "2023"
SPY = "SPY.csv", "2011", "2023"
TSLA = "TSLA.csv", "2020", "2022"
RAW = "AAPL_raw.csv", "2014-01-01", "2020-09-01"


def run(agent, case, **settings):
    name, start, end = case
    return backtest(agent, shared(f"prices/{name}"), start=start, end=end, **settings)


@pytest.mark.parametrize(
    ("case", "agent", "equity", "fills", "sharpe", "drawdown"),
    [
        (AAPL, sma_cross(), 114_197.53, 9, 1.6051, 0.06825),
        (SPY, sma_cross(), 124_301.43, 107, 0.3311, 0.09364),
        (TSLA, sma_cross(), 305_653.06, 24, 1.3042, 0.26180),
        (RAW, buy_and_hold(), 697_816.08, 1, 1.2280, 0.36688),
    ],
)
def test_the_defaults_give_the_known_results(case, agent, equity, fills, sharpe, drawdown):
    got = run(agent, case).metrics
    assert (round(got.final_equity, 2), got.fills) == (equity, fills)
    assert (round(got.sharpe, 4), round(got.max_drawdown, 5)) == (sharpe, drawdown)


@pytest.mark.parametrize(
    ("case", "equity"), [(AAPL, 114_487.70), (SPY, 127_664.61), (TSLA, 307_575.60)]
)
def test_without_slippage_the_results_are_those_of_backtesting_py(case, equity):
    assert round(run(sma_cross(), case, slippage=0).metrics.final_equity, 2) == equity


def test_close_fills_without_costs_or_warm_up():
    result = run(sma_cross(), AAPL, fill="close", warmup=0, **FREE)
    assert round(result.metrics.final_equity, 2) == 106_976.78


def test_stockbench_s_passive_baseline():
    opens = {
        path.stem: pd.read_csv(path, index_col="date", parse_dates=True)["open"].to_frame("close")
        for path in sorted(shared("stockbench/prices").glob("*.csv"))
    }
    span = {"start": "2025-03-03", "end": "2025-06-30"}
    got = backtest(buy_and_hold(), opens, fill="close", fractional=True, **span, **FREE).metrics
    assert (got.fills, round(got.total_return, 3), round(got.max_drawdown, 3)) == (20, 0.004, 0.152)


def test_a_real_delisting_is_paid_out_at_the_last_close():
    data = load([shared("prices/TWTR_delisted.csv"), shared("prices/TSLA.csv")])
    trades = backtest(buy_and_hold(), data, start="2022", end="2022").trades
    gone = trades[trades["symbol"] != "TSLA"].iloc[0]
    assert gone["exit_reason"] == "delisting"
    assert gone["exit_price"] == pytest.approx(53.70, abs=1e-4)


def test_stocks_and_crypto_share_an_account_each_in_its_own_units():
    data = load([shared("prices/BTC-USD.csv"), shared("prices/TSLA.csv")])
    result = backtest(buy_and_hold(), data, start="2023-01-03", end="2023-12-31")
    shares = result.fills.set_index("symbol")["shares"]
    assert (shares["TSLA"] % 1 == 0, shares["BTC-USD"] % 1 == 0) == (True, False)
    assert (result.bars_a_year, len(result.equity)) == (365, 363)
