import numpy as np
import pandas as pd
import pytest

from tradetrial.sim.data import load
from tradetrial.sim.errors import DataError, SettingError


def test_a_feature_is_computed_on_each_symbols_own_bars(bars):
    market = load({"A": bars, "B": bars[2:]}, features={"n": lambda own: np.arange(len(own))})
    np.testing.assert_array_equal(market.features["n"][:, :3], [[0, 1, 2], [np.nan, np.nan, 0]])


def test_a_function_gets_the_feeds_that_it_names_and_may_make_one(bars):
    news = pd.DataFrame({"published_at": ["2024-01-03 12:00Z"], "headline": ["Quiet"]})
    raw = load(bars, feeds={"news": news})
    shouted = load(raw, feeds={"news": lambda bars, news: news.assign(headline="LOUD")})
    [row] = shouted.feeds["news"].rows.itertuples()
    assert (row.known_at, row.headline) == (pd.Timestamp("2024-01-03 12:00"), "LOUD")


@pytest.mark.parametrize(
    ("formula", "error", "cause"),
    [
        (lambda bars: [1, 2], DataError, "one number for each of the 80 bars"),
        (lambda bars, news: 0, SettingError, "Unknown feed 'news'"),
        ([1, 2], SettingError, "must be a function"),
    ],
)
def test_a_function_that_cannot_be_used_is_named(formula, error, cause, bars):
    with pytest.raises(error, match=cause):
        load(bars, features={"x": formula})
