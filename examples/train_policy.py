"""Train DQN and PPO, then run them beside random actions on bars that they have not seen.

pip install 'tradetrial[rl]'
python examples/train_policy.py                                  # a planted edge
python examples/train_policy.py --data GC=F --test-start 2023-01-01 --end 2023-12-31
"""

import argparse
import importlib.util
import sys

import pandas as pd

from tradetrial.agents import Policy, buy_and_hold
from tradetrial.evals.stats import sharpe_difference
from tradetrial.sim import (
    EquityChange,
    IndicatorObserver,
    TradetrialError,
    TradingEnv,
    WeightedAction,
    backtest,
    load,
)
from tradetrial.sim.data import synthetic

RANDOM_RUNS = 20


class Percent(EquityChange):
    """Networks learn poorly from rewards as small as a day's return."""

    def get_reward(self, env):
        return 100 * super().get_reward(env)


def train(past, steps, seed):
    import torch
    from stable_baselines3 import DQN, PPO

    torch.set_num_threads(1)
    env = TradingEnv(
        past,
        action_scheme=WeightedAction(0.9),
        # The synthetic market's edge is in its one feature. Real prices come with none.
        observer_scheme=None if past.features else IndicatorObserver(),
        reward_scheme=Percent(relative=True),
        window_size=1,
        max_steps=100,
        random_start=True,
    )
    shared = {"gamma": 0.5, "seed": seed, "device": "cpu", "policy_kwargs": {"net_arch": [32]}}
    models = {
        "DQN": DQN("MlpPolicy", env, 1e-3, steps, target_update_interval=250, **shared),
        "PPO": PPO("MlpPolicy", env, 3e-3, n_steps=512, batch_size=128, n_epochs=5, **shared),
    }
    return env, {name: Policy(model.learn(steps), env) for name, model in models.items()}


def compare(market, test_start, steps, seed=0):
    env, policies = train(market.until(test_start - pd.Timedelta(microseconds=1)), steps, seed)
    env.action_space.seed(seed)
    settings = {"start": test_start, "shorts": True, "fill": "close"}
    chance = Policy(lambda seen: env.action_space.sample(), env)
    random = [backtest(chance, market, **settings) for _ in range(RANDOM_RUNS)]
    agents = policies | {"buy and hold": buy_and_hold()}
    results = {name: [backtest(agent, market, **settings)] for name, agent in agents.items()}
    # Random actions pay costs on most bars, so beating them is not enough: cash does that too.
    rows = {
        name: pd.concat([run.summary for run in runs])[["total_return", "sharpe", "fills"]]
        .mean()
        .to_dict()
        | {"p vs random": sharpe_difference(runs, random).p_above}
        | {"p vs cash": sharpe_difference(runs).p_above}
        for name, runs in (results | {f"random (mean of {RANDOM_RUNS})": random}).items()
    }
    return pd.DataFrame(rows).T


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", help="a price file or a Yahoo symbol")
    parser.add_argument("--test-start", type=pd.Timestamp, help="default: the last third")
    parser.add_argument("--end", type=pd.Timestamp)
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    if not importlib.util.find_spec("stable_baselines3"):
        sys.exit("This example needs stable-baselines3: pip install 'tradetrial[rl]'")
    try:
        market = load(given.data) if given.data else synthetic(bars=1_500, edge=0.003)
        market = market.until(given.end) if given.end else market
        start = given.test_start or pd.Timestamp(market.times[len(market.times) * 2 // 3])
        table = compare(market, start, given.steps, given.seed)
    except TradetrialError as error:
        sys.exit(str(error))
    print(f"{market!r}, out of sample from {start:%Y-%m-%d}")
    print(table.round(3).to_string())


if __name__ == "__main__":
    main()
