import numpy as np
import pandas as pd
from scipy.stats import norm

from tradetrial.evals.stats.styles import STYLES, normal_scores, styles, symbol_returns
from tradetrial.sim import Market, Settings
from tradetrial.sim.bar_data import BarData


def ragged(bars=400):
    returns = np.random.default_rng(0).normal(0, 0.02, (5, bars))
    returns[:, 0] = returns[1, :150] = returns[2, 200:203] = np.nan
    return returns


def test_styles_equal_rolling_windows_in_pandas():
    returns = ragged()
    found, frame = styles(returns), pd.DataFrame(returns.T)
    market, logs = frame.mean(axis=1), np.log1p(frame)
    for symbol, own in frame.items():
        paired = market.where(own.notna())
        beta = own.rolling(252, 5).cov(paired) / paired.rolling(252, 5).var()
        np.testing.assert_allclose(found.beta[symbol], beta)
    np.testing.assert_allclose(found.volatility.T, frame.rolling(63, 5).std(ddof=0))
    np.testing.assert_allclose(found.momentum.T, logs.rolling(231, 5).mean().shift(21))
    np.testing.assert_allclose(found.reversal.T, logs.rolling(21, 5).mean())


def test_later_returns_change_no_earlier_style():
    returns = ragged()
    for bars in (1, 10, 300):
        whole, part = styles(returns), styles(returns[:, :bars])
        for name in STYLES:
            np.testing.assert_array_equal(getattr(whole, name)[:, :bars], getattr(part, name))
        np.testing.assert_array_equal(whole.scores(slice(bars)), part.scores())


def test_ties_share_a_score_and_an_unknown_value_gets_the_middle_one():
    found = normal_scores(np.array([[3, np.nan, 1, 3, 0], [np.nan] * 5]))
    np.testing.assert_allclose(found[0], norm.ppf([0.75, 0.5, 0.375, 0.75, 0.125]))
    assert not found[1].any()


def test_returns_count_dividends_and_see_through_splits_and_gaps():
    closes = np.array([100, 50, np.nan, 55, 54])
    market = Market(
        ("A",),
        pd.bdate_range("2024-01-01", periods=5).to_numpy("datetime64[us]"),
        np.tile(closes, (1, 5, 1)),
        dividends=np.array([[0, 0, 0, 0, 1.0]]),
        splits=np.array([[1, 2, 1, 1, 1.0]]),
    )
    found = symbol_returns(BarData(market, Settings()))
    np.testing.assert_allclose(found, [[np.nan, 0, np.nan, 0.1, 0]], atol=1e-12)
