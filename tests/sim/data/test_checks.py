import numpy as np
import pandas as pd
import pytest

from tradetrial.sim.data import load, sample
from tradetrial.sim.errors import DataError

PRICES = ["open", "high", "low", "close"]


def test_a_price_in_the_wrong_unit_is_named_as_a_bad_bar(read):
    with pytest.raises(DataError, match=r"line 3 .*bad bar: close 48754"):
        read("date,close\n2022-01-04,492\n2022-01-05,48754\n2022-01-06,504\n")


@pytest.mark.parametrize("factor", [100, 0.01])
@pytest.mark.parametrize("row", [0, 40, 79])
@pytest.mark.parametrize("columns", [PRICES, *PRICES])
def test_a_stray_price_is_refused_wherever_it_stands(bars, columns, row, factor):
    bars.loc[bars.index[row], columns] *= factor
    with pytest.raises(DataError, match=f"row {row + 1} "):
        load(bars)


def test_weeks_in_the_wrong_unit_are_refused(bars):
    bars.loc[bars.index[30:40], PRICES] *= 100
    with pytest.raises(DataError, match=r"row 31 .*unit"):
        load(bars)


@pytest.mark.parametrize(
    ("column", "value", "cause"),
    [
        ("low", 150, "low 150 is above high"),
        ("close", 30, "far out of range"),
        ("close", -3, "close is -3"),
        ("close", 0, "close is 0"),
        ("high", np.inf, "high is inf"),
        ("volume", -1, "volume is -1"),
    ],
)
def test_an_impossible_bar_is_refused_by_line(bars, read, column, value, cause):
    bars.loc[bars.index[5], column] = value
    with pytest.raises(DataError, match=f"prices.csv line 7 .*{cause}"):
        read(bars.to_csv())
    with pytest.raises(DataError, match=f"row 6 .*{cause}"):
        load(bars)


def test_two_different_rows_for_one_time_are_refused(read):
    with pytest.raises(DataError, match=r"line 4 .*line 2 has the same time"):
        read("date,close\n2024-01-02,5\n2024-01-03,5\n2024-01-02,6\n")


def test_a_close_outside_the_range_widens_it_and_is_listed_unless_it_is_rounding(read):
    rows = "2024-01-02,10,11,9,11.5\n2024-01-03,10,11,9,11.0000000001\n"
    market = read(f"date,open,high,low,close\n{rows}")
    assert market.bars[0, 1].tolist() == [11.5, 11.0000000001]
    assert [note.partition(":")[0] for note in market.notes] == ["prices.csv line 2"]


def test_an_adjusted_close_among_raw_prices_is_refused(bars):
    with pytest.raises(DataError, match="only some are adjusted"):
        load(bars.assign(close=bars["close"] * 0.7))


def test_a_halt_loads_and_cannot_be_traded_in(bars):
    bars.loc[bars.index[5], ["open", "high", "low", "volume"]] = 0
    market = load(bars)
    assert bars.index[5] not in pd.DatetimeIndex(market.times)
    assert "row 6: a halt" in market.notes[0]


def test_a_real_crash_stays_a_loss_with_or_without_other_columns():
    crash = sample().frame("AAPL")["2000-07":"2000-12"]
    for frame in (crash, crash[PRICES]):
        market = load(frame)
        assert (market.splits, market.adjustments) == (None, None)
