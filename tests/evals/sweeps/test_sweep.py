import os
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tradetrial.agents import buy_and_hold
from tradetrial.agents.strategies import STRATEGIES, sma_cross
from tradetrial.evals import run, stats, sweep
from tradetrial.evals.sweeps import workers
from tradetrial.sim import AgentError, SettingError, Signals, backtest, sample
from tradetrial.sim.data import synthetic

PERIODS = st.integers(2, 40)
MOVES = st.sampled_from([0.005, 0.02, 0.1])
VALUES = {
    "sma_cross": {"fast": PERIODS, "slow": PERIODS},
    "dip": {"depth": MOVES, "stop_loss": MOVES, "take_profit": MOVES},
    "rsi_reversion": {"period": PERIODS, "oversold": st.integers(10, 50)},
    "breakout": {"entry_bars": PERIODS, "exit_bars": PERIODS},
    "random": {"seed": PERIODS, "entry_chance": st.sampled_from([0, 0.1, 1])},
    "grid": {"period": PERIODS, "step": MOVES},
    "rebalance": {"tolerance": MOVES},
}
SETTINGS = {
    "fill": st.just("close"),
    "every": st.sampled_from(["week", 3]),
    "start": st.just("2020-03"),
    "end": st.just("2020-06"),
    "warmup": st.integers(0, 30),
    "limit": st.integers(1, 30),
    "commission": st.sampled_from([0, {"fixed": 5}, lambda shares, price: 2.0]),
    "volume_cap": st.just(1e-4),
    "fractional": st.booleans(),
    "leverage": st.just(2),
    "benchmark": st.just("SYN1"),
}


def figures(row, metrics):
    return {name: None if pd.isna(row[name]) else row[name] for name in asdict(metrics)}


@dataclass(frozen=True)
class Momentum:
    bars: int = 10
    weight: float = 0.5

    def signals(self, prices):
        change = pd.Series(prices.close).diff(self.bars).to_numpy()
        return Signals(change > 0, change < 0, weight=self.weight)


def momentum(view, bars=10):
    change = view.asset.change(bars)
    if view.asset.shares:
        return view.asset.sell() if change < 0 else None
    return view.asset.buy(weight=0.5) if change > 0 else None


@settings(max_examples=40)
@given(st.data(), st.sampled_from(list(VALUES)), st.fixed_dictionaries({}, optional=SETTINGS))
def test_a_row_equals_the_single_run_with_its_parameters(data, name, options):
    market = synthetic(
        seed=data.draw(st.integers(0, 99)), bars=200, symbols=data.draw(st.integers(1, 3))
    )
    grid = {
        key: data.draw(st.lists(values, min_size=1, max_size=2, unique=True))
        for key, values in VALUES[name].items()
    }
    found = sweep(name, market, grid, workers=data.draw(st.integers(1, 3)), **options)
    assert len(found.table) == np.prod([len(each) for each in grid.values()])
    for row in found.table.to_dict("records"):
        single = backtest(STRATEGIES[name](**{key: row[key] for key in grid}), market, **options)
        assert figures(row, single.metrics) == asdict(single.metrics)


def test_a_row_under_a_rulebook_equals_the_stored_run(tmp_path):
    options = {"start": "2008", "end": "2008", "rulebook": "default"}
    table = sweep("sma_cross", sample(), {"fraction": [0.3, 1.0]}, **options).table
    single = run(sma_cross(fraction=1.0), sample(), store=tmp_path, **options)
    assert figures(table.iloc[1], single.metrics) == asdict(single.metrics)
    ungated = backtest(sma_cross(fraction=1.0), sample(), start="2008", end="2008")
    assert single.metrics.exposure < ungated.metrics.exposure


@pytest.mark.parametrize("agent", [Momentum, Momentum(), lambda bars: Momentum(bars), momentum])
def test_a_strategy_is_swept_however_it_is_written(agent):
    found = sweep(agent, sample(), {"bars": np.array([5, 20])}, start="2012")
    singles = [backtest(Momentum(bars), sample(), start="2012").metrics for bars in (5, 20)]
    assert found.table["final_equity"].tolist() == [each.final_equity for each in singles]


def test_processes_run_a_class_that_has_no_module_and_a_file(tmp_path, monkeypatch):
    # The workers cannot import this test file, so nothing that they get may refer to it.
    class Local:
        def __init__(self, bars):
            self.bars = bars

        def decide(self, view):
            (tmp_path / f"{os.getpid()}.pid").touch()
            return view.asset.buy(weight=self.bars / 100) if view.bar == 0 else None

    (tmp_path / "own.py").write_text(
        "def agent(view, bars):\n"
        "    return view.asset.buy(weight=bars / 100) if view.bar == 0 else None\n"
    )
    arguments = sample(), {"bars": range(1, 30)}
    here = sweep(Local, *arguments, start="2013", workers=1).table
    monkeypatch.setattr(workers, "WORTH_PROCESSES", 0)
    for agent in (Local, f"{tmp_path / 'own.py'}:agent"):
        pd.testing.assert_frame_equal(sweep(agent, *arguments, start="2013", workers=2).table, here)
    assert len(list(tmp_path.glob("*.pid"))) > 1


def test_an_agent_that_cannot_be_sent_to_a_process_runs_here(monkeypatch):
    monkeypatch.setattr(workers, "WORTH_PROCESSES", 0)
    lock = threading.Lock()

    def locked(view, bars):
        with lock:
            return momentum(view, bars)

    assert len(sweep(locked, sample(), {"bars": range(1, 9)}, start="2013", workers=2).table) == 8


def test_another_executor_gives_the_same_table_and_progress_counts_every_run():
    seen, arguments = [], ("sma_cross", sample(), {"fast": range(2, 20)})
    with ThreadPoolExecutor(2) as executor:
        found = sweep(*arguments, executor=executor, progress=lambda *count: seen.append(count))
    pd.testing.assert_frame_equal(found.table, sweep(*arguments).table)
    assert (seen[0], seen[-1], seen) == ((0, 18), (18, 18), sorted(seen))


def test_a_look_ahead_is_caught_in_the_one_set_that_has_it():
    @dataclass
    class Shifted:
        lag: int

        def signals(self, prices):
            earlier = pd.Series(prices.close).shift(self.lag).to_numpy()
            return Signals(earlier > prices.close, earlier < prices.close)

    with pytest.raises(AgentError, match="With lag=-1: Shifted looks ahead"):
        sweep(Shifted, sample(), {"lag": [2, 1, -1]})


def test_an_error_in_a_strategy_names_the_set_and_the_line():
    def broken(view, bars):
        return view.asset.buy(weight=1 / bars)

    with pytest.raises(AgentError, match=r"bars=0, the agent raised ZeroDiv.*test_sweep.py line"):
        sweep(broken, sample(), {"bars": [1, 0]}, start="2013")


def test_failed_and_idle_sets_are_listed_and_never_the_best():
    grid = {"fast": [10, 30], "fraction": [0.001, 0.5, 1]}
    found = sweep("sma_cross", sample(), grid, start="2012", metric="max_drawdown")
    assert found.best == {"fast": 10, "fraction": 0.5}
    assert found.order == [1, 2]
    assert "rounded to zero" in found.table["failure"][0]
    assert found.table["total_return"].isna().tolist() == [True] + [False] * 5
    idle = sweep("sma_cross", sample(), {"fast": [30]})
    assert idle.best is idle.deflated_sharpe is idle.overfitting is None
    assert "none of which traded" in repr(idle)


def test_where_and_fixed_narrow_the_grid():
    grid = {"fast": [5, 20, 5], "slow": [10, 30]}
    found = sweep(sma_cross, sample(), grid, set={"fraction": 1}, where=lambda p: p.fast < p.slow)
    assert found.table[["fast", "slow"]].to_numpy().tolist() == [[5, 10], [5, 30], [20, 30]]
    single = backtest(sma_cross(**found.best, fraction=1), sample())
    assert found.best_result.metrics == single.metrics
    assert single.metrics.sharpe == found.table["sharpe"].max()


def test_a_parameter_named_as_a_metric_keeps_its_own_column():
    found = sweep(lambda exposure: Momentum(weight=exposure), sample(), {"exposure": [0.2, 0.4]})
    assert found.table["set_exposure"].tolist() == [0.2, 0.4]
    assert (found.table["exposure"] < found.table["set_exposure"]).all()


@pytest.mark.parametrize("eager", [False, True])
def test_the_statistics_are_those_of_the_single_runs(eager):
    fasts = [3, 5, 8, 13, 21]
    found = sweep("sma_cross", sample(), {"fast": fasts}, start="2010", overfitting=eager)
    runs = [backtest(sma_cross(fast=fast), sample(), start="2010") for fast in fasts]
    returns = pd.concat(
        [each.equity["equity"].pct_change()[1:] for each in runs], axis=1
    ).to_numpy()
    best = (returns.mean(axis=0) / returns.std(axis=0, ddof=1)).argmax()
    held = backtest(buy_and_hold(), sample(), start="2010").equity["equity"].pct_change()[1:]
    left = returns - np.outer(held, np.polyfit(held, returns, 1)[0])
    sharpes = left.mean(axis=0) / left.std(axis=0, ddof=1)
    deflated = stats.deflated_sharpe(left[:, best], 5, sharpes.var(ddof=1))
    assert found.deflated_sharpe == pytest.approx(deflated)
    assert found.overfitting == pytest.approx(stats.overfitting_probability(returns))


def test_the_best_of_many_coin_tosses_is_not_taken_for_skill():
    found = sweep("random", synthetic(bars=1000), {"seed": range(300)}, commission=0, slippage=0)
    assert stats.probabilistic_sharpe(stats.returns_of(found.best_result)) > 0.95
    assert found.deflated_sharpe < 0.9


def test_coin_tosses_in_a_rising_market_are_not_taken_for_skill():
    found = sweep("random", sample("AAPL"), {"seed": range(100)}, start="2003")
    assert found.buy_and_hold.metrics.total_return > 20
    assert stats.deflated_sharpe(stats.returns_of(found.best_result), 100, 0.2**2 / 252) > 0.95
    assert found.deflated_sharpe < 0.8


@pytest.mark.parametrize("limit", [1, 3, 9])
def test_a_span_of_a_few_bars_has_statistics_or_none(limit):
    found = sweep("random", sample(), {"seed": range(9)}, set={"entry_chance": 1}, limit=limit)
    assert (found.overfitting is None) == (limit < 4)


@pytest.mark.parametrize(
    ("agent", "grid", "options", "cause"),
    [
        ("sma_cros", {"fast": [5]}, {}, "Did you mean 'sma_cross'"),
        ("hybrid", {"fast": [5]}, {}, "rule strategies only"),
        ("sma_cross", {"fats": [5]}, {}, "Did you mean 'fast'"),
        (Momentum(), {"bar": [5]}, {}, "Did you mean 'bars'"),
        (momentum, {"bar": [5]}, {}, "Did you mean 'bars'"),
        (object(), {"bars": [5]}, {}, "no parameters"),
        ("sma_cross", {"fast": [5, 1001]}, {}, "Bad value 1001 for fast"),
        ("sma_cross", {}, {}, "needs a grid"),
        ("sma_cross", {"fast": []}, {}, "no values for fast"),
        ("sma_cross", {"fast": 5}, {}, "a list or a range"),
        ("sma_cross", {"fast": "5:29"}, {}, "a list or a range"),
        ("sma_cross", {"fast": range(10**15)}, {}, "at most 100,000"),
        ("sma_cross", {"fast": range(400), "slow": range(400)}, {}, "160,000 parameter sets"),
        ("sma_cross", {"fast": [5]}, {"set": {"fast": 6}}, "both a fixed value"),
        ("sma_cross", {"fast": [5]}, {"where": lambda p: False}, "admits none"),
        ("sma_cross", {"fast": [5]}, {"metric": "sharp"}, "Did you mean 'sharpe'"),
        ("sma_cross", {"fast": [5]}, {"workers": 0}, "0 for workers"),
        ("sma_cross", {"fast": [5]}, {"train": 100}, "number of folds"),
        ("sma_cross", {"fast": [5]}, {"comission": 0}, "Did you mean 'commission'"),
    ],
)
def test_bad_input_is_refused_before_any_data_is_read(agent, grid, options, cause):
    with pytest.raises(SettingError, match=cause):
        sweep(agent, "missing.csv", grid, **options)
