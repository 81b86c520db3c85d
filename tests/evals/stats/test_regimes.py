import numpy as np

from support.markets import market
from tradetrial.evals.stats.regimes import REGIMES, Regimes


def labels(returns):
    prices = market((100 * np.cumprod(1 + np.asarray(returns))).tolist())
    return [REGIMES[each] for each in Regimes(prices).on(prices.times)]


def test_each_regime_is_named_once_the_past_shows_it():
    def stretch(drift, swing, days):
        return drift + swing * (-1) ** np.arange(days)

    steps = (0.001, 0.01, 600), (0.001, 0.002, 150), (0.001, 0.03, 150)
    steps += (-0.001, 0.002, 150), (-0.002, 0.03, 150)
    found = labels(np.concatenate([stretch(*each) for each in steps]))
    assert set(found[:43]) == {"unknown"}
    assert "unknown" not in found[43:]
    assert [found[day] for day in (749, 899, 1049, 1199)] == list(REGIMES[:4])


def test_a_days_own_price_and_later_ones_change_no_label_up_to_that_day():
    returns = np.random.default_rng(0).normal(0, 0.01, 500)
    before = labels(returns)
    for day in (50, 200, 333):
        for shock in (-0.3, 0.5):
            after = labels(np.concatenate([returns[:day], [shock], 5 * returns[day + 1 :]]))
            assert after[: day + 1] == before[: day + 1]
            assert after != before
