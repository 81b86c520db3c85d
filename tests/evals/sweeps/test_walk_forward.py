from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tradetrial.agents.strategies import STRATEGIES, sma_cross
from tradetrial.evals import sweep
from tradetrial.sim import SettingError, backtest, sample
from tradetrial.sim.data import synthetic

GRID = {"fast": [3, 6, 12], "slow": [20, 50]}


@pytest.mark.parametrize("train", [None, 150])
def test_each_fold_trades_the_best_set_of_the_bars_before_it(train):
    market = synthetic("regimes", bars=600)
    folds = sweep("sma_cross", market, GRID, walk_forward=3, train=train).folds
    times = pd.DatetimeIndex(market.times)
    assert folds["test_start"].tolist() == times[[150, 300, 450]].tolist()
    assert folds["train_end"].tolist() == times[[149, 299, 449]].tolist()
    assert folds["train_start"].tolist() == times[[0, 150, 300] if train else [0] * 3].tolist()
    for fold in folds.itertuples():
        span = {"start": fold.train_start, "end": fold.train_end}
        sharpes = {
            (fast, slow): backtest(sma_cross(fast, slow), market, **span).metrics.sharpe
            for fast in GRID["fast"]
            for slow in GRID["slow"]
        }
        assert (fold.fast, fold.slow) == max(sharpes, key=sharpes.get)
        assert fold.train_sharpe == max(sharpes.values())


def test_the_result_is_one_account_that_changes_parameters_at_each_fold():
    found = sweep("sma_cross", sample(), GRID, start="2006", walk_forward=5, train=250)
    folds = found.folds
    assert len(folds[["fast", "slow"]].drop_duplicates()) > 2

    def by_hand(view):
        fold, asset = folds[folds["test_start"] <= view.time].iloc[-1], view.asset
        gap = asset.sma(int(fold["fast"])) - asset.sma(int(fold["slow"]))
        if asset.shares:
            return asset.sell() if gap < 0 else None
        return asset.buy(cash_fraction=0.5) if gap > 0 else None

    expected = backtest(by_hand, sample(), start=folds["test_start"][0]).metrics
    assert found.out_of_sample.metrics == expected
    assert (1 + folds["test_return"]).prod() - 1 == pytest.approx(expected.total_return)
    assert "out of sample over 5 folds" in repr(found)


@pytest.mark.parametrize("hourly", [False, True])
def test_later_prices_change_neither_a_choice_nor_the_equity_before_them(hourly):
    market = synthetic(bars=579)
    if hourly:
        # The second fold's training ends on a bar at midnight, which is not the whole of that day.
        market = replace(
            market, times=market.times[0] + np.arange(-1, 578) * np.timedelta64(1, "h")
        )
    bars = market.bars.copy()
    bars[..., 386:] = synthetic("crash", bars=579, seed=5).bars[..., 386:]
    one, other = (
        sweep("sma_cross", each, GRID, walk_forward=2)
        for each in (market, replace(market, bars=bars))
    )
    choice = ["fast", "slow", "train_sharpe"]
    pd.testing.assert_frame_equal(one.folds[choice], other.folds[choice])
    same = one.out_of_sample.equity["equity"] == other.out_of_sample.equity["equity"]
    assert same[:193].all()
    assert not same.all()


@pytest.mark.parametrize(
    ("name", "key", "value"), [("rebalance", "allocation", 0.8), ("dip", "depth", 0.03)]
)
def test_a_grid_of_one_set_gives_that_strategy_on_its_own_schedule(name, key, value):
    market = sample("AAPL", "IBM")
    found = sweep(name, market, {key: [value]}, start="2010", walk_forward=3)
    single = backtest(STRATEGIES[name](**{key: value}), market, start=found.folds["test_start"][0])
    assert found.out_of_sample.metrics == single.metrics


def test_a_fold_with_nothing_to_choose_from_stays_in_cash():
    found = sweep("sma_cross", synthetic(bars=600), {"slow": [200]}, walk_forward=3)
    assert found.folds["slow"].isna().tolist() == [True, False, False]
    assert found.folds["test_return"][0] == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"walk_forward": 10}, "too few for 10 folds"),
        ({"walk_forward": 2, "train": 500}, "after 500 to train on"),
        ({"walk_forward": 2, "limit": 5}, "limit"),
        ({"walk_forward": 2}, "No parameter set traded"),
    ],
)
def test_a_walk_forward_that_cannot_be_done_says_why(options, cause):
    with pytest.raises(SettingError, match=cause):
        sweep("sma_cross", synthetic(bars=200), {"slow": [190]}, **options)
