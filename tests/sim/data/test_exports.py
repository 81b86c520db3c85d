"""Real files, against figures that were taken from them by other means."""

import pandas as pd
import pytest

from support import SHARED, shared
from tradetrial.agents.strategies import buy_and_hold, sma_cross
from tradetrial.sim import backtest
from tradetrial.sim.data import examine

OPTIONS = {
    "netease_gbk_600000.csv": {"encoding": "gbk"},
    "binance_spot_1h_noheader_BTCUSDT.csv": {"columns": "date,open,high,low,close,volume"},
    "metatrader4_EURUSD.csv": {"columns": "date,time,open,high,low,close,volume"},
}
EXPORTS = sorted({path.name for path in SHARED.glob("exports/*")} - {"expected.csv"})
PRICES = sorted(path.name for path in SHARED.glob("prices/*"))
# With no files to list, one case is still made, so that it can skip and say why.
ABSENT = ["absent"]


@pytest.mark.parametrize("name", EXPORTS or ABSENT)
def test_a_vendors_export_reads_as_expected(name):
    expected = pd.read_csv(shared("exports/expected.csv"), dtype=str, index_col="file").loc[name]
    symbols = examine(shared(f"exports/{name}"), **OPTIONS.get(name, {})).symbols
    if len(symbols) > 1:
        assert list(symbols) == expected["symbols"].split()
    read = symbols.get(expected["close_of"]) or next(iter(symbols.values()))
    rows = sum(own.rows for own in symbols.values()) if name.startswith("long") else read.rows
    assert rows == int(expected["rows_with_close"])
    assert expected["first_timestamp"].startswith(read.first)
    assert expected["last_timestamp"].startswith(read.last)
    assert read.first_close == float(expected["first_close"])
    assert read.last_close == float(expected["last_close"])


@pytest.mark.parametrize("name", PRICES or ABSENT)
def test_real_prices_run_with_default_settings_and_no_warning(name, caplog):
    result = backtest(buy_and_hold(), shared(f"prices/{name}"))
    assert result.metrics.fills >= 1
    assert not caplog.records


@pytest.mark.parametrize(
    ("name", "agent", "start", "end", "equity"),
    [
        ("largecaps/AAPL.csv", sma_cross, "2023-01-01", "2023-12-31", 114_197.53),
        ("SPY.csv", sma_cross, "2011-01-01", "2023-12-31", 124_301.43),
        ("TSLA.csv", sma_cross, "2020-01-01", "2022-12-31", 305_653.06),
        ("AAPL_raw.csv", buy_and_hold, "2014-01-01", "2020-09-01", 697_816.08),
    ],
)
def test_the_reader_keeps_known_results_to_the_cent(name, agent, start, end, equity):
    result = backtest(agent(), shared(f"prices/{name}"), start=start, end=end)
    assert round(result.metrics.final_equity, 2) == equity
