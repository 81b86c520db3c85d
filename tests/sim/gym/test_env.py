import copy
import math

import gymnasium
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.markets import FREE, gappy, market, order
from tradetrial import sim
from tradetrial.sim import DataError, Order, SettingError, TradingEnv, backtest
from tradetrial.sim.data import synthetic

LONG, SHORT, FLAT = range(3)


def small(closes, **options):
    """An environment that stands at the second of the closes, with no costs."""
    env = TradingEnv(market(closes), **{"cash": 1_000, "window_size": 1} | FREE | options)
    env.reset()
    return env


class Signed(sim.ActionScheme):
    action_space = gymnasium.spaces.Discrete(41, start=-20)

    def get_orders(self, action, env):
        return [Order(size=action)] if action else []


class InPython(sim.DefaultAction):
    """A subclass takes none of the compiled short ways."""


def test_the_window_ends_on_the_current_bar():
    prices = pd.DataFrame({"Close": [1.0, 2, 3]}, pd.bdate_range("2024-01-01", periods=3))
    env = TradingEnv(prices, window_size=2)
    assert env.reset()[0].tolist() == [[2], [3]]
    with pytest.raises(DataError, match="no bar after"):
        env.step(LONG)


def test_a_position_held_to_the_end_is_closed_and_rewarded():
    env = small([100, 100, 150, 200])
    assert env.step(LONG)[1:4] == (0, False, False)
    _, reward, terminated, truncated, info = env.step(LONG)
    assert (reward, terminated, truncated) == (pytest.approx(math.log(2)), True, False)
    assert info == {"equity": 1_100, "position": 0}


def test_a_ruinous_short_has_a_finite_reward_and_ends_the_episode():
    env = small([100, 100, 250, 250, 250], cash=100)
    _, reward, terminated, _, info = env.step(SHORT)
    assert reward == pytest.approx(math.log(0.001))
    assert terminated
    assert info["equity"] == pytest.approx(-50, abs=0.01)


def test_the_reward_is_net_of_both_commissions():
    env = small([100, 100, 110, 110, 110], commission=sim.PercentageCommission(0.01))
    env.step(LONG)
    assert env.step(SHORT)[1] == pytest.approx(math.log((110 - 1.10 - 1.00) / 100))
    assert env.position.size == -1


@pytest.mark.parametrize("scheme", [None, InPython()])
@pytest.mark.parametrize("action", [99, -1, 3, 0.5, "0", None, [0, 1], math.nan, 10**30])
def test_a_bad_action_is_an_error_and_moves_nothing(scheme, action):
    env = small([100, 100, 110, 120], action_scheme=scheme)
    with pytest.raises(sim.ActionError, match=r"is not in Discrete\(3\)"):
        env.step(action)
    assert env.current_step == 1


@pytest.mark.parametrize("action", [np.int32(0), np.array(0), np.array([0])])
def test_actions_are_taken_as_networks_give_them(action):
    assert small([100, 100, 110, 120]).step(action)[4]["position"] == 1


@pytest.mark.parametrize(
    ("options", "paid"), [({}, 101), ({"fill": "open"}, 104), ({"trade_on_close": False}, 104)]
)
def test_orders_fill_at_the_observed_close_or_else_the_next_open(options, paid):
    env = small([100, 101, (104, 110, 104, 110), 110], **options)
    assert env.step(LONG)[4]["equity"] == 1_000 + 110 - paid


def test_an_episode_is_truncated_at_max_steps_and_then_needs_a_reset():
    env = small([100] * 9, max_steps=2)
    assert [env.step(LONG)[2:4] for _ in range(2)] == [(False, False), (False, True)]
    assert not env.position
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(LONG)
    with pytest.raises(gymnasium.error.ResetNeeded):
        TradingEnv(gappy(0)).step(LONG)


def test_random_starts_follow_the_seed_and_leave_enough_bars_for_every_step():
    env = TradingEnv(gappy(0, 20), window_size=5, max_steps=10, random_start=True)

    def starts(seed):
        env.reset(seed=seed)
        return [env.reset() and env.current_step for _ in range(60)]

    assert starts(1) == starts(1) != starts(2)
    assert set(starts(1)) == {5, 6, 7, 8, 9}


def test_a_late_start_skips_earlier_dividends_and_gets_later_ones():
    prices = market([100] * 12, dividends={2: 1.0, 11: 2.0})
    env = TradingEnv(prices, 1_000, window_size=4, random_start=True, slippage=0, commission=0)
    env.reset(seed=0)
    while not env.step(LONG)[2]:
        pass
    assert env.equity == 1_002


COSTS = [
    {},
    {"fill": "open", "commission": sim.FixedCommission(2), "slippage": 0.002},
    {"cash": 1_500, "leverage": 2},
    {"shorts": False},
    {"commission": lambda shares, price: 0.01 * abs(shares)},
]


@settings(max_examples=30)
@given(st.lists(st.integers(-20, 20), min_size=1, max_size=40), st.sampled_from(COSTS))
def test_the_same_orders_give_the_same_equity_as_a_backtest(sizes, costs):
    data = gappy(3, 60)
    env = TradingEnv(data, action_scheme=Signed(), **costs)
    env.reset()
    equity = [env.step(size)[4]["equity"] for size in sizes]

    def agent(view):
        size = sizes[view.bar] if view.bar < len(sizes) else 0
        selling = "short" if view.shorts else "sell"
        return order("buy" if size > 0 else selling, "ASSET", shares=abs(size)) if size else None

    same = {"start": data.index[10], "shorts": True, "fill": "close"} | costs
    result = backtest(agent, data, **same)
    assert equity[-1] == pytest.approx(result.equity["equity"][len(sizes)], rel=1e-12)
    curve = env.result().equity["equity"]
    assert curve.tolist() == pytest.approx(result.equity["equity"][: len(curve)].tolist())


@pytest.mark.parametrize("costs", [*COSTS, {"volume_cap": 0.002, "fill": "open"}])
def test_compiled_steps_equal_those_of_the_schemes_own_python(costs):
    data = gappy(1, 700)
    envs = [
        TradingEnv(data, action_scheme=kind(7), **costs) for kind in (sim.DefaultAction, InPython)
    ]
    for env in envs:
        env.reset()
    for action in np.random.default_rng(0).integers(3, size=689).tolist():
        quick, slow = (env.step(action) for env in envs)
        assert np.array_equal(quick[0], slow[0])
        assert quick[1:4] == pytest.approx(slow[1:4])
        assert quick[4] == pytest.approx(slow[4])
    assert quick[2]
    assert envs[0].result().metrics.fills > 250


def test_a_result_outlives_the_next_episode():
    env = TradingEnv(gappy(0), max_steps=5, random_start=True)
    env.reset(seed=3)
    began = env.current_time
    rewards = [env.step(action)[1] for action in (LONG, SHORT, SHORT, FLAT, LONG)]
    result, equity = env.result(), env.equity
    env.reset()
    env.step(SHORT)
    assert result.equity["time"].iloc[0] == began
    assert result.metrics.final_equity == equity
    assert result.trades["side"].tolist() == ["long", "short", "long"]
    assert np.log1p(result.trades["return_pct"]).sum() == pytest.approx(sum(rewards))


def test_several_symbols_share_the_cash_and_skip_their_holidays():
    env = small({"A": [10, 10, 12, 12, 13], "B": [50, 50, None, 45, 40]})
    assert env.step([LONG, FLAT])[0].tolist() == [[12, 50]]
    assert env.step([LONG, SHORT])[4]["position"].tolist() == [1, 0]
    assert env.data["Close"].columns.tolist() == ["A", "B"]
    _, reward, *_ = env.step([LONG, SHORT])
    assert env.equity == pytest.approx(1_000 + 3 + 5, abs=0.01)
    assert reward == pytest.approx(math.log(1.3) + math.log(1 + 5 / 45), abs=1e-4)


def test_a_split_shows_in_no_window_before_or_after_it():
    env = small([100, 100, 100, 100, 50, 50], window_size=2)
    assert env.step(LONG)[0].ravel().tolist() == [100, 100]
    env = TradingEnv(market([100, 100, 100, 100, 50, 50], splits={4: 2.0}), window_size=2)
    env.reset()
    assert env.step(LONG)[0].ravel().tolist() == [100, 100]
    assert env.step(LONG)[0].ravel().tolist() == [50, 50]
    assert env.data["Close"].tolist() == [50] * 5


def test_episodes_start_after_an_indicators_warm_up():
    data = gappy(0).assign(mean=lambda table: table["Close"].rolling(20).mean())
    seen, _ = TradingEnv(data, window_size=5).reset()
    assert seen[:, 0] == pytest.approx(data["mean"].iloc[20:25].to_numpy())


def test_changing_what_was_observed_changes_nothing_later():
    env = TradingEnv(gappy(0))
    before = env.reset()[0].copy()
    env.step(LONG)[0][:] = 0
    table = env.data
    table.iloc[:] = 0
    assert np.array_equal(env.reset()[0], before)
    assert env.data["Close"].min() > 0


def test_a_cost_models_error_is_raised_by_the_step():
    with pytest.raises(ZeroDivisionError):
        small([100, 100, 110, 120], commission=lambda shares, price: 1 / 0).step(LONG)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window_size": 0}, "window_size"),
        ({"window_size": 300}, "too few for a step"),
        ({"max_steps": 240, "random_start": True}, "too few for 240 steps"),
        ({"comission": 0.1}, "Did you mean 'commission'"),
        ({"cash": -1}, "cash"),
        ({"every": "week"}, "takes no every"),
        ({"render_mode": "rgb"}, "render mode"),
        ({"reward_scheme": sim.EquityChange}, "pass an instance"),
        ({"observer_scheme": sim.DefaultObserver(5, ["close"])}, "Did you mean 'Close'"),
    ],
)
def test_a_bad_setting_is_named(options, message):
    with pytest.raises((SettingError, DataError), match=message):
        TradingEnv(gappy(0), **options)


def test_it_is_registered_and_can_be_sent_to_another_process():
    env = gymnasium.make("tradetrial/Trading-v0", data=synthetic(bars=50), window_size=3)
    assert np.array_equal(copy.deepcopy(env.unwrapped).reset()[0], env.reset()[0])


def test_frames_show_the_account():
    text = small([100, 100, 110, 120], render_mode="ansi")
    text.step(LONG)
    assert text.render() == "2024-01-03  equity 1,010.00  +1 X"
    env = small([100, 100, 110, 120], render_mode="rgb_array")
    first = env.render()
    env.step(LONG)
    assert (first.shape, first.dtype) == ((560, 960, 3), np.uint8)
    assert not np.array_equal(first, env.render())
