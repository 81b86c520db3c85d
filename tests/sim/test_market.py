from dataclasses import replace

import duckdb
import numpy as np
import pandas as pd
import pytest

from tradetrial.sim.data import load, synthetic
from tradetrial.sim.data.market_tables import from_tables, to_tables
from tradetrial.sim.errors import DataError


@pytest.fixture
def market():
    made = synthetic(bars=60, symbols=["A", "B"])
    first = made.frame("A").assign(Close_Rank=1.5, dividends=np.eye(60)[30])
    second = (
        made.frame("B")
        .iloc[10:]
        .assign(adj_close=lambda own: own["close"] * np.linspace(0.9, 1, 50))
    )
    news = pd.DataFrame(
        {"date": ["2020-01-06", "2020-03-02"], "symbol": ["A", "B"], "headline": ["one", "two"]}
    )
    macro = pd.DataFrame({"release_date": ["2020-01-06"], "cpi": [2.0]})
    return load(
        {"A": first, "B": second}, feeds={"news": news, "macro": macro}, benchmark=synthetic(seed=1)
    )


def test_a_market_survives_parquet_exactly(market, tmp_path):
    for whole in (market, market.until("2020-01-02")):
        tables = {}
        for name, frame in to_tables(whole).items():
            duckdb.from_df(frame).write_parquet(str(tmp_path / name))
            tables[name] = duckdb.read_parquet(str(tmp_path / name)).df()
        back = from_tables(tables)
        assert back.digest() == whole.digest()
        np.testing.assert_array_equal(back.bars, whole.bars)
        for kind, feed in whole.feeds.items():
            pd.testing.assert_frame_equal(back.feeds[kind].rows, feed.rows)


def test_the_digest_covers_content_and_not_where_it_came_from(market):
    news = market.feeds["news"]
    changes = [
        {},
        {"symbols": ("A", "C")},
        {"times": market.times + np.timedelta64(7, "D")},
        {"bars": market.bars * 1.0000001},
        {"dividends": None},
        {"adjustments": None},
        {"features": {}},
        {"benchmark": None},
        {"exchanges": {"A": "XLON", "B": "XLON"}},
        {"feeds": {**market.feeds, "news": replace(news, rows=news.rows.assign(headline="x"))}},
    ]
    assert len({replace(market, **change).digest() for change in changes}) == len(changes)
    assert replace(market, source="elsewhere", notes=("odd",)).digest() == market.digest()


def test_until_leaves_nothing_later(market):
    past = market.until("2020-02-01")
    assert past.times[-1] == past.benchmark.times[-1] == np.datetime64("2020-01-31")
    assert (
        past.bars.shape[2] == past.dividends.shape[1] == past.features["Close_Rank"].shape[1] == 23
    )
    assert past.feeds["news"].rows["headline"].tolist() == ["one"]
    with pytest.raises(DataError, match="no bars up to 2019"):
        market.until("2019-01-01")


def test_select_keeps_a_symbols_own_bars_and_news(market):
    alone = market.select("B")
    pd.testing.assert_frame_equal(alone.frame("B"), market.frame("B"))
    assert (len(alone.times), alone.bars.flags.c_contiguous) == (50, True)
    assert alone.feeds["news"].rows["headline"].tolist() == ["two"]
    with pytest.raises(DataError, match="Unknown symbol 'Z'"):
        market.select(["Z"])
