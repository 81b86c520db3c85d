import numpy as np
import pytest

from tradetrial.sim.data import load, sample
from tradetrial.sim.errors import DataError

PRICES = ["open", "high", "low", "close"]


def event(value, nothing=0.0):
    return np.where(np.arange(80) == 40, value, nothing)


def after_split(bars, ratio):
    factor = np.where(np.arange(80) >= 40, ratio, 1)
    return bars[PRICES].div(factor, axis=0).assign(volume=bars["volume"] * factor)


def test_raw_prices_keep_their_records_and_are_not_scaled_too(bars):
    raw = after_split(bars, 4).assign(splits=event(4, 1), dividends=event(0.1))
    market = load(raw.assign(adj_close=bars["close"] / 4))
    assert (market.splits[0, 40], market.dividends[0, 40], market.adjustments) == (4, 0.1, None)


def test_a_split_may_be_written_as_a_ratio(bars):
    assert load(after_split(bars, 1.5).assign(split=event("3:2", ""))).splits[0, 40] == 1.5


def test_a_split_that_the_prices_include_is_not_applied_again(bars):
    assert load(bars.assign(splits=event(4, 1))).splits is None


def test_yfinance_dividends_are_paid_only_if_it_did_not_adjust_for_them(bars):
    adjusted = bars.assign(**{"Dividends": event(1.0), "Stock Splits": event(4)})
    assert (load(adjusted).dividends, load(adjusted).splits) == (None, None)
    assert load(adjusted, dividends="paid").dividends[0, 40] == 1
    factor = np.where(np.arange(80) < 40, 0.99, 1)
    market = load(adjusted.assign(**{"Adj Close": bars["close"] * factor}))
    assert (market.dividends[0, 40], market.splits, market.adjustments) == (1, None, None)


@pytest.mark.parametrize("dividend", [1.0, 4.0])
def test_a_funds_capital_gains_are_paid_once(bars, dividend):
    assert (
        load(bars.assign(dividends=event(dividend), capital_gains=event(3.0))).dividends.max() == 4
    )


def test_an_adjusted_close_stands_in_for_records_that_are_missing(bars):
    raw = after_split(bars, 4).assign(adj_close=bars["close"] / 4, dividends=event(0.1)[::-1])
    market = load({"A": raw.drop(raw.index[10]), "B": bars})
    assert (market.dividends, market.splits) == (None, None)
    assert market.adjustments[:, [0, 10, 39, 40]].tolist() == [[0.25, 0.25, 0.25, 1], [1] * 4]


def test_a_dividend_on_a_row_without_prices_is_paid_on_the_next_bar(bars):
    bars.iloc[40] = np.nan
    market = load(bars.assign(dividends=event(2.0)))
    assert market.times[market.dividends[0] == 2] == bars.index[41]


@pytest.mark.parametrize("ratio", [2, 7, 0.1])
def test_a_plain_split_with_no_record_is_recorded_aloud(bars, ratio, caplog):
    assert load(after_split(bars, ratio)).splits[0, 40] == ratio
    assert "--jumps real" in caplog.text
    assert load(after_split(bars, ratio), jumps="real").splits is None


def test_real_splits_are_found_and_the_crash_between_them_is_not():
    market = load(sample().frame("AAPL"))
    days = market.times[market.splits[0] == 2].astype("datetime64[D]").astype(str)
    assert days.tolist() == ["2000-06-21", "2005-02-28"]


@pytest.mark.parametrize(("ratio", "columns"), [(2, ["close"]), (2, PRICES), (1.5, slice(None))])
def test_a_jump_that_could_be_either_is_refused_until_the_user_says(bars, ratio, columns):
    frame = after_split(bars, ratio).loc[:, columns]
    with pytest.raises(DataError, match=r"row 41 .*--jumps split or --jumps real"):
        load(frame)
    assert load(frame, jumps="split").splits[0, 40] == ratio


def test_a_halving_on_heavy_trading_is_a_crash(bars):
    crash = after_split(bars, 2)
    crash.loc[crash.index[40], "volume"] *= 10
    assert load(crash).splits is None
