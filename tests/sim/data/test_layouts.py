import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from tradetrial.sim.data import assembly, load, sample
from tradetrial.sim.errors import DataError, SettingError


@pytest.fixture
def pair(bars):
    return {"AAA": bars, "BBB": bars * 2}


def test_every_layout_of_two_symbols_gives_the_same_market(pair, read, tmp_path):
    by_symbol = pd.concat(pair, axis=1, names=["Ticker", "Price"])
    by_field = by_symbol.swaplevel(axis=1).sort_index(axis=1)
    long = pd.concat(pair, names=["ticker"])
    flat = by_symbol.set_axis([f"{field}_{symbol}" for symbol, field in by_symbol], axis=1)
    by_symbol.to_excel(tmp_path / "merged.xlsx")
    (tmp_path / "folder").mkdir()
    for symbol, frame in pair.items():
        frame.to_csv(tmp_path / "folder" / f"{symbol}.csv")
    frames = (by_symbol, by_field, long, long.reset_index(), flat)
    markets = [load(source) for source in (*frames, tmp_path / "folder", tmp_path / "merged.xlsx")]
    markets += [load({symbol: by_symbol[[symbol]] for symbol in pair})]
    markets += [read(frame.to_csv()) for frame in frames]
    markets += [read(by_field.rename_axis(columns=[None, None]).to_csv())]
    markets += [load([load({"AAA": pair["AAA"]}), tmp_path / "folder" / "BBB.csv"])]
    for market in markets:
        assert market.symbols == ("AAA", "BBB")
        np.testing.assert_array_equal(market.bars, [frame.T for frame in pair.values()])


def test_a_table_of_closes_has_a_symbol_a_column_even_one_named_like_a_field(read):
    market = read("date,LOW,C,T\n2024-01-02,220,51,\n2024-01-03,221,52,17\n")
    assert market.symbols == ("LOW", "C", "T")
    np.testing.assert_array_equal(market.bars[2, :, 1], [17, 17, 17, 17, np.nan])
    assert np.isnan(market.bars[2, :, 0]).all()


def test_codes_keep_their_leading_zeros(read):
    text = 'date,code,close\n2024-01-02,005930,5\n2024-01-02,\'000660,6\n2024-01-02,="0001",7\n'
    assert read(text).symbols == ("005930", "000660", "0001")


def test_symbols_with_other_days_share_one_calendar(bars):
    market = load({"A": bars.iloc[:3], "B": bars.iloc[[1, 3]]})
    assert np.isnan(market.bars[:, 3]).tolist() == [[0, 0, 0, 1], [1, 0, 1, 0]]


def test_a_market_does_not_change_with_the_frame_it_came_from(bars):
    markets = load(bars), load(bars.assign(score=1.0))
    bars.iloc[0, 0] = 1
    assert [market.bars[0, 0, 0] for market in markets] == [100, 100]


def long_frame():
    levels = {"Open": 100.0, "High": 102.0, "Low": 99.0, "Close": 101.0, "Volume": 5.0}
    times = pd.date_range("2024", periods=20_000, freq="min")
    return pd.DataFrame({name: np.full(len(times), at) for name, at in levels.items()}, times)


@pytest.mark.parametrize("volume", [float, int])
def test_a_long_frame_can_be_edited_after_it_is_loaded(volume):
    frame = long_frame().astype({"Volume": volume})
    bars = load(frame).bars[:, :, :10]
    assert not np.shares_memory(bars, frame["Close"].to_numpy())
    frame.iloc[0, 0] = 1
    frame.loc[:, "Close"] *= 2
    frame.clip(upper=50, inplace=True)
    assert bars[0, :, 0].tolist() == [100, 102, 99, 101, 5]


def test_a_long_frame_is_checked_like_any_other():
    frame = long_frame()
    frame.iloc[19_000, 2] = 103
    with pytest.raises(DataError, match="row 19001"):
        load(frame)


def test_intraday_offsets_become_utc_across_a_clock_change(read):
    times = ("03-08 15:00-05:00", "03-08 16:00-05:00", "03-11 09:00-04:00", "03-11 10:00-04:00")
    market = read("time,close\n" + "".join(f"2024-{time},5\n" for time in times))
    assert pd.DatetimeIndex(market.times).hour.tolist() == [20, 21, 13, 14]


def test_daily_bars_are_dated_by_their_own_exchange(bars):
    tokyo = bars.tz_localize("Asia/Tokyo")
    for frame in (tokyo, tokyo.tz_convert("UTC"), bars.shift(freq="16h")):
        np.testing.assert_array_equal(load(frame).times, bars.index)


def test_extra_columns_are_features_unless_they_hold_the_future(bars, caplog):
    close = bars["close"]
    extras = {
        "change": close.pct_change(),
        "average": close.rolling(5).mean(),
        "remark": "text",
        "Adj Open": bars["open"] / 2,
        "Plot": close.shift(-26),
        "gain": np.log(close.shift(-5) / close),
        "up": (close.shift(-1) > close) * 1,
        "next_earnings": 3,
    }
    assert list(load(bars.assign(**extras)).features) == ["change", "average"]
    assert "'gain' looks ahead" in caplog.text


def test_what_cannot_be_one_market_is_refused(bars, tmp_path):
    hourly = bars.set_axis(pd.date_range("2024-01-01", periods=80, freq="h"))
    (tmp_path / "empty").mkdir()
    for name in ("A.csv", "A.txt"):
        bars.to_csv(tmp_path / name)
    for source, cause in (
        (tmp_path, "A.csv and A.txt both hold A"),
        ({"A": bars, "B": hourly}, "B has intraday bars and A has daily"),
        ({"A": hourly, "B": hourly.tz_localize("UTC")}, "--timezone"),
        (tmp_path / "empty", "holds no CSV"),
        ("missing.csv", "There is no file 'missing.csv'"),
        ("two words", "neither a Yahoo symbol nor"),
        ([], "No prices"),
        ({}, "No prices"),
        (bars.iloc[:0], "no rows"),
        (bars.reset_index(drop=True), "no date column"),
    ):
        with pytest.raises(DataError, match=cause):
            load(source)
    with pytest.raises(SettingError, match="from a int"):
        load(5)


def test_a_market_past_the_limit_is_refused(pair, monkeypatch):
    monkeypatch.setattr(assembly, "MAX_VALUES", 799)
    for source in (pair, pd.concat(pair, names=["symbol"])):
        with pytest.raises(DataError, match="2 symbols with 80 bars"):
            load(source)


def test_a_benchmark_is_one_symbol_from_any_source(pair):
    assert load(pair, benchmark="BBB").benchmark.bars[0, 0, 0] == 200
    with pytest.raises(DataError, match="one symbol"):
        load(pair, benchmark=pair)


def test_sample_prices_are_real_and_name_the_choices():
    assert sample().frame("AAPL").loc["2012-09-19", "close"] == 702.10
    with pytest.raises(DataError, match="AAPL, FB, GOOG, IBM, MSFT"):
        sample("XYZ")


def test_a_clean_file_loads_without_the_heavy_libraries(bars, tmp_path):
    bars.to_csv(tmp_path / "A.csv")
    code = (
        "import sys; from tradetrial.sim import load; load('A.csv').digest(); print(*sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, check=True
    )
    assert not {b"yfinance", b"exchange_calendars", b"duckdb"} & set(done.stdout.split())


@pytest.mark.parametrize(
    ("zone", "hour", "week"),
    [
        ("Europe/London", 0, "Mon Tue Wed Thu Fri"),
        ("Australia/Sydney", 10, "Mon Tue Wed Thu Fri"),
        ("Pacific/Auckland", 0, "Mon Tue Wed Thu Fri"),
        ("America/New_York", 16, "Mon Tue Wed Thu Fri"),
        ("Asia/Riyadh", 10, "Sun Mon Tue Wed Thu"),
        ("UTC", 23, "Mon Tue Wed Thu Fri Sat Sun"),
    ],
)
def test_daily_bars_given_as_epochs_keep_their_own_dates_all_year(read, bars, zone, hour, week):
    days = pd.bdate_range("2024-02-05", periods=len(bars), freq="C", weekmask=week)
    stamps = (days + pd.Timedelta(hours=hour)).tz_localize(zone).as_unit("s").asi8
    text = bars.set_axis(pd.Index(stamps, name="time")).to_csv()
    assert list(read(text).times) == list(days)
    assert list(read(text, timezone=zone).times) == list(days)


def test_compustat_names_and_javascript_dates_are_read(read):
    header = "datadate,tic,cshtrd,prccd,prchd,prcld,prcod"
    market = read(
        f"{header}\nWed Mar 01 2023 00:00:00 GMT+0530 (India Standard Time),A,9,3,4,1,2\n"
    )
    assert market.bars.ravel().tolist() == [2, 4, 1, 3, 9]
    assert list(market.times) == [pd.Timestamp("2023-03-01")]


def test_factors_for_later_splits_and_company_numbers_are_no_features(read):
    market = read("date,PERMNO,PRC,RET,CFACPR,ajexdi\n2020-08-28,14593,499,0.01,4,4\n")
    assert list(market.features) == ["RET"]


def test_a_year_of_another_calendar_is_refused(read):
    with pytest.raises(DataError, match="'13/03/2566' is not a date"):
        read("date,close\n13/03/2566,5\n14/03/2566,6\n")
