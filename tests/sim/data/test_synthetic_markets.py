from typing import get_args

import numpy as np
import pytest

from tradetrial.sim.data import load, synthetic
from tradetrial.sim.data.synthetic_markets import Kind
from tradetrial.sim.errors import SettingError


@pytest.mark.parametrize("kind", get_args(Kind))
def test_a_seed_fixes_a_market_that_passes_the_checks(kind):
    market = synthetic(kind, seed=3, symbols=2, news=True)
    assert market.digest() == synthetic(kind, seed=3, symbols=2, news=True).digest()
    assert not np.array_equal(market.bars, synthetic(kind, seed=4, symbols=2).bars)
    np.testing.assert_array_equal(load(market.frame("SYN2")).bars[0], market.bars[1])


@pytest.mark.parametrize("edge", [0, 0.002])
def test_the_signal_earns_the_planted_edge_from_the_next_open(edge):
    market = synthetic(bars=5000, symbols=20, edge=edge)
    sessions = np.log(market.bars[:, 3] / market.bars[:, 0])[:, 1:]
    earned = sessions * market.features["signal"][:, :-1]
    assert earned.mean() == pytest.approx(edge, abs=3 * earned.std() / np.sqrt(earned.size))


def test_the_latest_outlook_known_at_each_close_is_that_bars_signal():
    market = synthetic(bars=200, news=True)
    for close, signal in zip(market.closing_times(), market.features["signal"][0], strict=True):
        known = [line for line in market.feeds["news"].until(close)["headline"] if "%" not in line]
        good = any(word in known[-1] for word in ("raises", "upgrade", "wins", "beats"))
        assert good == (signal > 0)


def test_each_kind_has_its_shape():
    def closes(kind):
        return synthetic(kind, symbols=50).bars[:, 3]

    assert np.median(closes("trend")[:, -1]) > 250
    assert np.median(closes("random")[:, -1]) == pytest.approx(100, rel=0.25)
    assert abs(np.log(closes("range") / 100)).max() < 0.2
    crash = closes("crash").mean(axis=0)
    assert (crash[10:] / crash[:-10]).min() == pytest.approx(0.6, abs=0.03)


def test_resampled_returns_are_the_real_ones(bars):
    drawn = np.diff(np.log(synthetic("resampled", like=bars).bars[0, 3]))
    assert abs(drawn[:, None] - np.diff(np.log(bars["close"]))).min(axis=1).max() < 1e-12


@pytest.mark.parametrize("bad", [{"kind": "boom"}, {"bars": 1}, {"edge": -1}, {"start": "soon"}])
def test_a_bad_argument_is_named(bad):
    with pytest.raises(SettingError, match=next(iter(bad))):
        synthetic(**bad)


@pytest.mark.parametrize("side", [1, -1])
def test_an_order_that_fills_within_a_bar_expects_no_gain_by_the_close(side):
    """A fair game stays fair when it is joined at the moment that it touches a level."""
    opens, highs, lows, closes, _ = synthetic(bars=5000, symbols=40).bars.swapaxes(0, 1)
    level = opens * (1 + side * 0.01)
    gains = (closes / level - 1)[highs >= level if side > 0 else lows <= level]
    assert gains.mean() == pytest.approx(0, abs=3 * gains.std() / np.sqrt(gains.size))
