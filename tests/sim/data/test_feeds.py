import numpy as np
import pandas as pd
import pytest

from support import shared
from tradetrial.sim.data import load, sample
from tradetrial.sim.errors import DataError, SettingError


@pytest.fixture
def attach(bars, tmp_path):
    def attach(kind, text, symbols=("AAA",), **options):
        (tmp_path / "feed.csv").write_text(text)
        prices = dict.fromkeys(symbols, bars)
        return load(prices, feeds={kind: tmp_path / "feed.csv"}, **options)

    return attach


def first_seen(market, kind="news"):
    """The day at whose close each row is first seen."""
    bar = market.closing_times().searchsorted(market.feeds[kind].rows["known_at"].to_numpy())
    return [f"{day:%m-%d}" for day in pd.DatetimeIndex(market.times[bar])]


@pytest.mark.parametrize(
    ("written", "day"),
    [
        ("2024-01-09T15:55:00-05:00", "01-09"),
        ("2024-01-09T16:05:00-05:00", "01-10"),
        ("2024-01-09 16:05", "01-10"),
        ("2024-01-09 3:55 PM EST", "01-09"),
        ("Tue, 09 Jan 2024 21:05:00 GMT", "01-10"),
        ("20240109T150500", "01-09"),
        ("1704833700", "01-09"),
        ("2024-01-09T20:30:00Z", "01-09"),
        ("2024-04-09T20:30:00Z", "04-10"),
        ("2024-01-09", "01-10"),
        ("2024-01-09T00:00:00Z", "01-10"),
    ],
)
def test_news_is_seen_at_the_first_real_close_after_it(attach, written, day):
    assert first_seen(attach("news", f'date,headline\n"{written}",Up\n')) == [day]


def test_a_short_session_closes_early(bars):
    november = bars.set_axis(pd.bdate_range("2024-11-01", periods=80))
    news = pd.DataFrame({"time": ["2024-11-29 13:30-05:00"], "title": ["Up"]})
    assert first_seen(load(november, feeds={"news": news})) == ["12-02"]


@pytest.mark.parametrize(
    ("symbols", "options", "day"),
    [
        (["AAA"], {}, "01-09"),
        (["7203.T"], {}, "01-10"),
        (["AAA"], {"exchange": "xtks"}, "01-10"),
        (["AAA", "7203.T"], {}, "01-10"),
    ],
)
def test_the_close_is_that_of_the_earliest_exchange(attach, symbols, options, day):
    market = attach("news", "date,headline\n2024-01-09T07:00Z,Up\n", symbols, **options)
    assert first_seen(market) == [day]


def test_prices_with_foreign_holidays_need_their_exchange(bars):
    indian = bars.drop(pd.to_datetime(["2024-01-26", "2024-03-08"]))
    news = pd.DataFrame({"date": ["2024-01-09"], "headline": ["Up"]})
    with pytest.raises(DataError, match="--exchange"):
        load(indian, feeds={"news": news})
    with pytest.raises(SettingError, match="Did you mean 'XBOM'"):
        load(indian, feeds={"news": news}, exchange="XBOMB")


def test_a_dated_row_waits_a_day_in_a_market_that_never_closes(bars):
    daily = bars.set_axis(pd.date_range("2024-01-01", periods=80))
    news = pd.DataFrame({"date": ["2024-01-09", "2024-01-09 23:50"], "headline": ["A", "B"]})
    assert first_seen(load(daily, feeds={"news": news})) == ["01-09", "01-10"]


@pytest.mark.parametrize(
    ("first", "zone", "ends"),
    [
        ("09:30", "America/New_York", "15:00"),
        ("09:30", None, "15:00"),
        ("14:30", None, "15:00"),
        ("10:00", "America/New_York", "15:00"),
    ],
)
def test_an_intraday_bar_sees_no_further_than_its_end(bars, first, zone, ends):
    times = pd.date_range(f"2024-01-09 {first}", periods=13, freq="30min", tz=zone)
    closes = load(bars.iloc[:13].set_axis(times)).closing_times()
    assert (closes[0], closes[-1]) == (
        pd.Timestamp(f"2024-01-09 {ends}"),
        np.datetime64("2024-01-09T21"),
    )


def test_filings_go_by_filing_date_and_undated_ones_are_withheld(attach, caplog):
    market = attach(
        "fundamentals",
        "symbol,date,filing_date,accepted,revenue,cik\n"
        "AAA,2023-12-31,2024-02-01,,10,77\n"
        "AAA,2023-09-30,,,20,77\n"
        "AAA,2024-01-31,2024-03-01,2024-03-01T12:00Z,30,77\n"
        "AAA,2024-03-31,2024-01-15,,40,77\n",
    )
    feed = market.feeds["fundamentals"]
    assert first_seen(market, "fundamentals") == ["02-02", "03-01"]
    assert (feed.rows["revenue"].tolist(), feed.withheld) == ([10, 30], 2)
    assert "cik" not in feed.rows
    assert "2 rows of the fundamentals feed are withheld" in caplog.text


@pytest.mark.parametrize("kind", ["fundamentals", "macro"])
def test_the_end_of_a_period_is_never_taken_for_its_release(attach, kind):
    with pytest.raises(DataError, match="does not say when each row became known"):
        attach(kind, "date,value\n2023-12-31,3.4\n")


@pytest.mark.parametrize(
    "text",
    [
        "release_date,date,cpi\n2024-01-11,2023-12-01,3.4\n",
        "realtime_start,realtime_end,series_id,date,value\n2024-01-11,2024-02-08,cpi,2023-12-01,3.4\n",
    ],
)
def test_macro_series_are_a_row_a_value_with_no_word_of_later_revisions(attach, text):
    assert attach("macro", text).feeds["macro"].rows.astype(object).fillna("").to_dict(
        "records"
    ) == [
        {
            "known_at": pd.Timestamp("2024-01-12 05:00"),
            "symbol": "",
            "period_end": pd.Timestamp("2023-12-01"),
            "series": "cpi",
            "value": 3.4,
        }
    ]


def test_a_row_goes_to_each_of_its_symbols_that_is_traded(attach):
    text = """created_at,tickers,text,sentiment
2024-01-09,"$aaa, $BBB",both,Bullish
2024-01-10,CCC,other,
2024-01-11,,all &amp; sundry,-0.5
"""
    rows = attach("social", text, ["AAA", "BBB_daily"]).feeds["social"].rows
    assert rows[["symbol", "text", "sentiment"]].fillna("").to_numpy().tolist() == [
        ["AAA", "both", 1],
        ["BBB_daily", "both", 1],
        ["", "all & sundry", -0.5],
    ]


@pytest.mark.parametrize(
    ("kind", "text", "cause"),
    [
        ("news", "date,symbol,headline\n2024-01-09,ZZZ,Up\n", "no row about AAA.*ZZZ"),
        ("news", "date,headline\n,Up\n", "No row of feed.csv has a time"),
        ("news", "date,url\n2024-01-09,x\n", "no headline column"),
        ("gossip", "date,headline\n2024-01-09,Up\n", "Unknown kind of feed 'gossip'"),
    ],
)
def test_a_feed_that_cannot_be_used_says_why(attach, kind, text, cause):
    with pytest.raises((DataError, SettingError), match=cause):
        attach(kind, text)


def test_stockbench_keeps_every_headline_and_withholds_every_undated_filing():
    feeds = {kind: shared(f"stockbench/{kind}.csv.gz") for kind in ("news", "fundamentals")}
    read = load(shared("stockbench/prices"), feeds=feeds).feeds
    assert [(len(feed.rows), feed.withheld) for feed in read.values()] == [(5523, 0), (1058, 262)]


@pytest.mark.parametrize(
    "stamp",
    ["Tue Jul 24 20:30:00 +0000 2012", "Tue Jul 24 16:30:00 EDT 2012", "Jul 24, 2012 4:30 PM ET"],
)
def test_times_as_twitter_and_news_sites_write_them_are_read(stamp):
    posts = pd.DataFrame({"created_at": [stamp], "text": ["Results are out"]})
    rows = load(sample("AAPL"), feeds={"social": posts}).feeds["social"].rows
    assert rows["known_at"].tolist() == [pd.Timestamp("2012-07-24 20:30")]
