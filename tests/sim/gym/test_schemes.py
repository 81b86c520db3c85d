import math
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

from support.markets import FREE, market
from tradetrial import sim
from tradetrial.sim import Order, TradingEnv
from tradetrial.sim.data import synthetic

OBSERVERS = [
    sim.DefaultObserver(),
    sim.LogReturnsObserver(),
    sim.PositionObserver(),
    sim.IndicatorObserver(),
]
SCHEMES = {
    "action_scheme": [
        sim.DefaultAction(),
        sim.SellHoldBuy(),
        sim.TieredAction(),
        sim.WeightedAction(),
        sim.ContinuousAllocation(),
    ],
    "observer_scheme": OBSERVERS,
    "reward_scheme": [
        sim.DefaultReward(),
        sim.EquityChange(),
        sim.DifferentialSharpe(),
        sim.DrawdownPenalty(sim.EquityChange()),
        sim.HoldingPenalty(),
    ],
}
EVERY_SCHEME = [
    pytest.param({point: each}, symbols, id=f"{type(each).__name__}-{symbols}")
    for point, schemes in SCHEMES.items()
    for each in schemes
    for symbols in (1, 2)
]


def played(closes, actions, **options):
    env = TradingEnv(
        market(closes), **{"cash": 1_000, "window_size": 1} | FREE | options, borrow_fee=0
    )
    env.reset()
    return [env.step(action) for action in actions]


def positions(*arguments, **options):
    return [step[4]["position"] for step in played(*arguments, **options)]


def rewards(closes, actions, scheme):
    return [step[1] for step in played(closes, actions, reward_scheme=scheme)]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("scheme", "symbols"), EVERY_SCHEME)
def test_gymnasiums_checker_passes(scheme, symbols):
    data = synthetic(bars=120, symbols=symbols)
    options = {"max_steps": 30, "random_start": True} | scheme
    env = gymnasium.make("tradetrial/Trading-v0", data=data, **options).unwrapped
    check_env(env, skip_render_check=True)


def test_gymnasiums_checker_passes_every_render_mode():
    check_env(gymnasium.make("tradetrial/Trading-v0", data=synthetic(bars=30)).unwrapped)


@pytest.mark.filterwarnings("ignore:.*unconventional shape")
@pytest.mark.parametrize(("scheme", "symbols"), EVERY_SCHEME)
def test_stable_baselines_checker_passes(scheme, symbols):
    checker = pytest.importorskip(
        "stable_baselines3.common.env_checker", reason="needs the rl extra"
    )
    checker.check_env(TradingEnv(synthetic(bars=120, symbols=symbols), **scheme))


@pytest.mark.parametrize("observer", OBSERVERS, ids=lambda each: type(each).__name__)
def test_no_observation_depends_on_later_bars(observer):
    real = synthetic(bars=90, symbols=2)
    bars, signal = real.bars.copy(), real.features["signal"].copy()
    bars[..., 61:] *= 3
    signal[:, 61:] *= -5
    other = replace(real, bars=bars, features={"signal": signal})
    envs = [TradingEnv(each, observer_scheme=observer) for each in (real, other)]
    assert data_equivalence(*(env.reset() for env in envs))
    while envs[0].current_step < 60:
        assert data_equivalence(*(env.step([0, 1]) for env in envs), exact=True)
    assert not data_equivalence(*(env.step([0, 1])[0] for env in envs))


def test_sized_actions_hold_or_trade_their_units():
    flat = [10] * 9
    assert positions(flat, [2, 2, 1, 0, 0, 0], action_scheme=sim.SellHoldBuy(3)) == [
        3,
        6,
        6,
        3,
        0,
        -3,
    ]
    tiers = positions(flat, [1, 2, 5, 3, 4, 0], action_scheme=sim.TieredAction())
    assert tiers == [5, 20, 20, -5, -20, 0]


def test_an_allocation_is_a_share_of_equity():
    actions = [[0.5], [1.0], [0.25], [-0.5], [-0.25], [0.0]]
    held = positions([10] * 9, actions, action_scheme=sim.ContinuousAllocation())
    assert held == [50, 100, 25, -50, -25, 0]
    with pytest.raises(sim.ActionError):
        played([10] * 9, [[1.5]], action_scheme=sim.ContinuousAllocation())


def test_a_weighted_entry_is_not_rebalanced():
    held = positions([10, 10, 20, 20, 20, 20], [0, 0, 1], action_scheme=sim.WeightedAction(0.5))
    assert held == [50, 50, -37]


def test_observers_give_their_numbers():
    closes = [100, 100, 110, 121, 121]
    returns = played(closes, [2], observer_scheme=sim.LogReturnsObserver(2))[0][0]
    assert returns == pytest.approx([math.log(1.1)] * 2)
    seen = played(closes, [1], observer_scheme=sim.PositionObserver())[0][0]
    assert (seen["market"].tolist(), seen["position"].tolist()) == ([[110]], [-1, -10])


def test_indicators_are_scaled_by_the_window_and_the_account():
    bars = [*[100] * 40, (110, 110, 110, 110, 3e6), 110]
    seen = played(bars, [2] * 37 + [0], observer_scheme=sim.IndicatorObserver(2))[-1][0]
    macd = 10 * (2 / 13 - 2 / 27)
    expected = [1, 110 / 1010, 900 / 1010, 0.01, 1, macd / 5, math.log(3 / 2)]
    assert seen == pytest.approx(expected, rel=1e-5)


def test_equity_rewards_and_penalties():
    closes, actions = [100, 100, 110, 90, 90], [0, 0, 0]
    assert rewards(closes, actions, sim.EquityChange()) == [10, -20, 0]
    drawdown = rewards(closes, actions, sim.DrawdownPenalty(sim.EquityChange(), 101))
    assert drawdown == pytest.approx([10, -22, -2])
    assert rewards(closes, actions, sim.HoldingPenalty(sim.EquityChange(), 1, grace=1)) == [
        10,
        -21,
        0,
    ]


def test_the_differential_sharpe_is_the_slope_of_the_moving_sharpe_ratio():
    closes, eta = [100, 100, 110, 95, 120], 0.1
    equity = np.array([1_000, 1_010, 995, 1_020])
    first, second, third = equity[1:] / equity[:-1] - 1
    mean = eta * (second + (1 - eta) * first)
    square = eta * (second**2 + (1 - eta) * first**2)

    def sharpe(rate):
        moved = mean + rate * (third - mean)
        return moved / math.sqrt(square + rate * (third**2 - square) - moved**2)

    given = rewards(closes, [0] * 3, sim.DifferentialSharpe(eta))
    assert given[0] == 0
    assert given[2] == pytest.approx((sharpe(1e-7) - sharpe(-1e-7)) / 2e-7, rel=1e-5)


def test_environments_that_are_given_one_built_in_reward_keep_their_own_state():
    scheme = sim.DrawdownPenalty(sim.EquityChange())
    envs = [
        TradingEnv(market([9, 10, 20, 30]), window_size=1, reward_scheme=scheme, **FREE)
        for _ in "ab"
    ]
    for env in envs:
        env.reset()
    assert [env.step(0)[1] for env in envs] == [10, 10]


def test_a_users_schemes_read_the_scene():
    read = []

    class Bracket(sim.ActionScheme):
        @property
        def action_space(self):
            return gymnasium.spaces.Discrete(2)

        def get_orders(self, action, env):
            return [Order(size=2, sl=95, tp=130)] if action else []

    class Closes(sim.ObserverScheme):
        @property
        def observation_space(self):
            return gymnasium.spaces.Box(0, 1e3, (2,))

        def get_observation(self, env):
            return env.data["Close"].iloc[-2:].to_numpy("float32")

    class Watching(sim.RewardScheme):
        def reset(self):
            read.append("reset")

        def get_reward(self, env):
            broker = env._broker
            history = broker.equity_history.loc[: env.current_time].tolist()
            read.append((env.position.size, env.equity, broker.unrealized_pnl, history))
            return broker.equity

    schemes = {"action_scheme": Bracket(), "observer_scheme": Closes(), "reward_scheme": Watching()}
    steps = played([100, 100, 105, (100, 100, 90, 92), 92], [1, 0], **schemes)
    assert steps[1][0].tolist() == [105, 92]
    assert read == ["reset", (2, 1_010, 10, [1_000, 1_010]), (0, 990, 0, [1_000, 1_010, 990])]


@pytest.mark.parametrize(
    ("made", "message"),
    [(3, "list of Order"), (Order(math.nan), "size is nan"), (Order(1, asset="Y"), "symbol 'Y'")],
)
def test_an_unusable_order_is_an_error(made, message):
    class Broken(sim.DefaultAction):
        def get_orders(self, action, env):
            return [made]

    with pytest.raises(sim.ActionError, match=message):
        played([10] * 4, [0], action_scheme=Broken())


def test_a_reward_that_would_poison_training_is_an_error():
    class Broken(sim.RewardScheme):
        def get_reward(self, env):
            return math.nan

    with pytest.raises(sim.AgentError, match="Broken gave the reward nan"):
        rewards([10] * 4, [0], Broken())
