import json

import numpy as np
import pandas as pd
import pytest

from support import shared
from support.yahoo import chart, serve_yahoo
from tradetrial.sim.data import load, yahoo, yahoo_finance
from tradetrial.sim.errors import DataError

WEEK = {"2024-01-02": 25.0, "2024-01-03": 26.0, "2024-01-04": 27.0, "2024-01-05": 28.0}


@pytest.fixture
def server(monkeypatch, tmp_path):
    with serve_yahoo(monkeypatch, tmp_path) as server:
        server.replies["AAA"] = chart(WEEK, splits={"2024-01-04": 4}, dividends={"2024-01-03": 0.5})
        yield server


@pytest.fixture
def set_clock(monkeypatch):
    return lambda utc: monkeypatch.setattr(yahoo_finance, "_now", lambda: pd.Timestamp(utc))


@pytest.mark.usefixtures("server")
def test_prices_are_as_traded_with_their_dividends_and_splits():
    market = load("aaa")
    assert (market.symbols, market.source) == (("AAA",), "Yahoo")
    assert market.bars[0, 3:].tolist() == [[100, 104, 27, 28], [100, 100, 400, 400]]
    assert market.dividends.tolist() == [[0, 2, 0, 0]]
    assert market.splits.tolist() == [[1, 1, 4, 1]]
    assert market.adjustments is None


@pytest.mark.usefixtures("server")
def test_a_split_after_the_end_does_not_show_in_the_prices():
    assert yahoo("AAA", end="2024-01-03").bars[0, 3].tolist() == [100, 104]


@pytest.mark.usefixtures("server")
@pytest.mark.parametrize("period", [2024, "2024", "2024-01"])
def test_a_year_or_a_month_as_the_end_means_all_of_it(period):
    assert len(yahoo("AAA", start=period, end=period).times) == len(WEEK)


@pytest.mark.parametrize("day", ["2024-01-03", "2024-01-05"])
def test_a_bad_bar_is_named_and_not_traded_on(server, caplog, day):
    server.replies["PENCE.L"] = chart(dict.fromkeys(WEEK, 492.0) | {day: 48_754.0})
    assert load("PENCE.L").bars[0, 3].tolist() == [492] * 3
    assert f"({day}): bad bar" in caplog.text


def test_todays_bar_comes_only_once_it_is_finished(server, set_clock):
    set_clock("2024-01-05 20:00")
    assert load("AAA").times[-1] == np.datetime64("2024-01-04")
    set_clock("2024-01-05 21:30")
    assert load("AAA").times[-1] == np.datetime64("2024-01-05")


def test_a_past_span_is_fetched_once(server, set_clock):
    set_clock("2024-02-01")
    first = load("AAA", end="2024-01-05")
    server.asked.clear()
    set_clock("2025-02-01")
    assert load("AAA", end="2024-01-05").digest() == first.digest()
    assert not server.asked


def test_saved_bars_are_used_aloud_when_newer_ones_cannot_be_had(server, set_clock, caplog):
    set_clock("2024-02-01")
    load("AAA")
    server.reachable = False
    set_clock("2024-03-01")
    assert len(load("AAA").times) == 4
    assert "end on 2024-01-05" in caplog.text


def test_a_damaged_cache_is_fetched_again(server, tmp_path):
    load("AAA")
    next((tmp_path / "yahoo").iterdir()).write_text('{"fetch')
    assert len(load("AAA").times) == 4


def test_a_passing_rate_limit_is_waited_out(server):
    server.replies["BBB"] = lambda _: (429, "Too Many") if len(server.asked) < 4 else chart(WEEK)
    assert len(load("BBB").times) == 4


def test_each_failure_has_its_own_message(server):
    server.replies |= {"BUSY": (429, "Too Many Requests"), "DOWN": (503, "<html>")}
    for symbol, span, cause in (
        ("NOPE", {}, "does not know the symbol NOPE"),
        ("BUSY", {}, "limiting requests"),
        ("DOWN", {}, "reply for DOWN cannot be read"),
        ("AAA", {"end": "2020-01-01"}, "run from 2024-01-02 to 2024-01-05"),
    ):
        with pytest.raises(DataError, match=cause):
            load(symbol, **span)
    server.reachable = False
    with pytest.raises(DataError, match="cannot be reached"):
        load("CCC")


def recorded(server, name):
    entry = pd.read_csv(shared("yahoo/index.csv"), index_col="file").loc[name]
    status = 200 if pd.isna(entry["http_status"]) else int(entry["http_status"])
    server.replies[entry["symbol"]] = (status, shared(f"yahoo/{name}").read_text())
    return entry


@pytest.mark.parametrize(
    "name",
    [
        *("AAPL_split_and_dividend", "MSFT_2021_dividends", "NVDA_2021_split", "TSLA_long"),
        *("BTC-USD", "GC=F", "WSU.DE_xetra", "AAPL_recent", "VFINX_recent"),
    ],
)
def test_a_recorded_reply_gives_its_bars(server, name):
    entry = recorded(server, f"{name}.json")
    market = load(entry["symbol"])
    reply = json.loads(server.replies[entry["symbol"]][1])["chart"]["result"][0]
    days = market.times.astype("datetime64[D]").astype(str)
    assert (len(days), days[0], days[-1]) == tuple(entry[["bars", "first_utc", "last_utc"]])
    assert market.bars[0, 3, -1] == reply["indicators"]["quote"][0]["close"][-1]
    # VFINX was recorded by the quarter, and yfinance loses some payouts between such bars.
    if reply["meta"]["dataGranularity"] == "1d":
        paid = reply.get("events", {}).get("dividends", {}).values()
        assert market.dividends.sum() == pytest.approx(sum(event["amount"] for event in paid))


def test_nvidia_closed_at_751_before_its_split(server):
    recorded(server, "NVDA_2021_split.json")
    market = load("NVDA")
    assert market.splits.max() == 4
    before, after = market.frame("NVDA").loc["2021-07-19":"2021-07-20", "close"]
    # The reply was recorded after a further split, of ten for one, and does not list it.
    assert before / after == pytest.approx(751.19 / 186.12, rel=1e-4)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("empty_200_AAPL_1m.json", "no prices for AAPL"),
        ("error_404_delisted.json", "SIX, or it is delisted"),
        ("error_400_before_listing.json", "BEKE"),
    ],
)
def test_a_recorded_failure_gives_its_message(server, name, cause):
    with pytest.raises(DataError, match=cause):
        load(recorded(server, name)["symbol"])
