"""The figures of a run."""

import numpy as np
import pandas as pd
import pytest

from support.markets import market, order, play
from tradetrial.agents.strategies import buy_and_hold
from tradetrial.sim import backtest


def traces(figure):
    return {trace.name: trace for trace in figure.data}


def test_fills_lie_on_the_price_line_when_prices_are_adjusted():
    data = market([90, 100, 50, 50], adjustments=np.array([[0.2, 0.25, 0.6, 0.6]]))
    shown = traces(play(data, {0: order("buy", shares=1)}, start="2024-01-02").plot())
    assert list(shown["X"].y) == pytest.approx([100, 120, 120])
    assert list(shown["buy"].y) == pytest.approx([120])


def test_a_large_portfolio_shows_its_most_traded_symbols():
    data = market({f"S{number}": [10, 10] for number in range(20)})
    names = traces(play(data, {0: order("buy", "S19", shares=1)}).plot())
    assert "S19" in names
    assert sum(name.startswith("S") for name in names) == 7


def test_a_long_run_is_thinned_and_keeps_its_spike():
    closes = np.full(30_000, 10.0)
    closes[12_345] = 99
    times = pd.date_range("2024", periods=len(closes), freq="min")
    shown = traces(backtest(buy_and_hold(), market(closes.tolist(), times=times)).plot())
    assert max(len(each.x) for each in shown.values()) <= 8_002
    assert max(shown["X"].y) == 99


def test_names_stay_text():
    result = play(market({"<b>X": [1, 2]}), {0: order("buy", "<b>X", shares=1)})
    assert "<b>" not in str([each.to_plotly_json() for each in result.plot().data])
