import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import SyncVectorEnv

from support.markets import gappy, market
from tradetrial import sim
from tradetrial.sim import TradingEnv, TradingVectorEnv
from tradetrial.sim.data import synthetic

SPLIT = market(np.r_[np.linspace(90, 110, 30), np.linspace(55, 50, 30)].tolist(), splits={30: 2.0})


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (gappy(0), {}),
        (gappy(0), {"fill": "open", "action_scheme": sim.TieredAction(), "cash": 1_000}),
        (gappy(0, 900), {"action_scheme": sim.SellHoldBuy(), "max_steps": None}),
        (synthetic(bars=99, symbols=3), {}),
        (synthetic(bars=700, symbols=6), {"max_steps": 500}),
        (SPLIT, {}),
        (gappy(0), {"reward_scheme": sim.DifferentialSharpe()}),
    ],
)
def test_copies_step_as_separate_environments_do(data, options):
    options = {"max_steps": 17, "random_start": True} | options
    ours = TradingVectorEnv(data, 3, **options)
    separate = SyncVectorEnv([lambda: TradingEnv(data, **options)] * 3)
    assert data_equivalence(ours.reset(seed=4), separate.reset(seed=4))
    ours.action_space.seed(0)
    for _ in range(550 if options["max_steps"] != 17 else 60):
        actions = ours.action_space.sample()
        assert data_equivalence(ours.step(actions), separate.step(actions))
    assert ours.get_attr("current_time") == separate.get_attr("current_time")


def test_only_the_chosen_copies_are_reset():
    envs = gymnasium.make_vec("tradetrial/Trading-v0", 2, data=market(range(1, 9)), window_size=1)
    envs.reset()
    envs.step([0, 0])
    seen, _ = envs.reset(options={"reset_mask": np.array([True, False])})
    assert seen.ravel().tolist() == [2, 3]


@pytest.mark.parametrize("actions", [[0, 99], [0, -1], [0], [0.0, 1.5], 0, [[0, 1]]])
def test_one_bad_action_moves_no_copy(actions):
    envs = TradingVectorEnv(gappy(0), 2)
    with pytest.raises(gymnasium.error.ResetNeeded):
        envs.step([0, 0])
    envs.reset()
    with pytest.raises(sim.ActionError):
        envs.step(actions)
    assert envs.get_attr("current_step") == (10, 10)
