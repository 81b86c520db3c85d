"""Bars in a year, decision days, and the span of a run."""

import numpy as np
import pandas as pd
import pytest

from support.markets import market, order, play
from tradetrial.sim import DataError, backtest, calendar


def times(freq, periods, start="2024-01-01"):
    return pd.date_range(start, periods=periods, freq=freq).to_numpy("datetime64[us]")


def on_weekdays(values):
    return values[pd.DatetimeIndex(values).day_of_week < 5]


@pytest.mark.parametrize(
    ("bars", "a_year"),
    [
        (times("B", 1), 252),
        (times("B", 2, "2024-01-05"), 252),
        (times("B", 5000), 252),
        (times("D", 5000), 365),
        (times("3D", 50), 122),
        (times("W", 50), 52),
        (times("MS", 50), 12),
        (times("QS", 20), 4),
        (times("YS", 20), 1),
        (times("h", 1000, "2024-01-01 17:00"), 8760),
        (on_weekdays(times("h", 1000)), 24 * 252),
        (times("s", 8 * 86_400), 86_400 * 365),
    ],
)
def test_bars_in_a_year(bars, a_year):
    assert calendar.bars_a_year(bars) == a_year


@pytest.mark.parametrize("days", range(7, 23))
def test_any_unbroken_week_or_more_trades_every_day(days):
    assert calendar.trades_every_day(times("D", days, "2024-01-03"))


def test_an_odd_weekend_session_does_not_make_a_stock_trade_every_day():
    extra = np.array(["2024-01-20", "2024-02-04"], "datetime64[us]")
    assert not calendar.trades_every_day(np.union1d(times("B", 60), extra))


def test_data_that_trades_every_day_is_bought_in_fractions():
    result = play(market([30_000] * 10, times=times("D", 10)), {0: order("buy", weight=0.3)})
    assert result.fills["shares"].item() == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("every", "days"),
    [
        ("week", ["01-24", "01-30", "02-05"]),
        ("month", ["01-24", "02-01"]),
        (3, ["01-24", "01-30", "02-02"]),
    ],
)
def test_decisions_fall_on_the_first_bar_and_the_first_of_each_period(every, days):
    bars = pd.bdate_range("2024-01-15", "2024-02-09").drop("2024-01-29")
    data = market([100] * len(bars), times=bars)
    result = play(data, {}, start="2024-01-24", end="2024-02-06", every=every)
    assert result.decisions["time"].dt.strftime("%m-%d").tolist() == days


def test_intraday_runs_decide_on_each_bar_or_once_a_day_and_end_with_the_day():
    data = market([100] * 72, times=times("h", 72))
    assert play(data, {}, end="2024-01-02").metrics.decisions == 48
    assert play(data, {}, every="day").decisions["decision_id"].tolist() == [0, 24, 48]


@pytest.mark.parametrize(("warmup", "bars"), [(None, 6), (2, 3), (0, 1), (50, 6)])
def test_warmup_limits_the_bars_before_the_start(warmup, bars):
    seen = []
    data = market([100] * 8)
    backtest(lambda view: seen.append(view.asset.bars), data, start="2024-01-08", warmup=warmup)
    assert seen == [bars, bars + 1, bars + 2]


def test_a_span_without_bars_names_the_span_of_the_data():
    with pytest.raises(DataError, match="runs from 2024-01-01 to 2024-01-03"):
        play(market([100] * 3), {}, start="2025")


@pytest.mark.parametrize(("span", "a_year"), [({"end": "2030"}, 252), ({"start": "2032"}, 365)])
def test_the_year_is_that_of_the_run_s_own_span(span, a_year):
    bars = np.append(times("B", 2000), times("D", 200, "2032-01-01"))
    assert play(market([100] * len(bars), times=bars), {}, **span).bars_a_year == a_year


def test_a_run_of_one_bar_takes_its_year_from_the_warm_up():
    assert play(market([100] * 6, times=times("MS", 6)), {}, start="2024-06").bars_a_year == 12
