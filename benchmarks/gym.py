"""Steps a second of the Gymnasium environment, alone and as 64 copies, against gym-anytrading."""

import statistics
import time

import numpy as np
import pandas as pd
from gym_anytrading.envs import StocksEnv

from tradetrial.sim import TradingEnv, TradingVectorEnv

BARS, WINDOW, COPIES, ROUNDS = 5_000, 10, 64, 15
STEPS = BARS - 1 - WINDOW


def prices():
    """The two columns that gym-anytrading observes: the close, and its change."""
    close = 100 * np.exp(np.cumsum(np.random.default_rng(0).normal(0, 0.01, BARS)))
    columns = {"Close": close, "Diff": np.diff(close, prepend=close[0])}
    return pd.DataFrame(columns, pd.bdate_range("2000-01-03", periods=BARS))


def ours(data, kind=TradingEnv, **options):
    return kind(data.assign(Level=data["Close"])[["Close", "Level", "Diff"]], **options)


def check(data, peer, sides):
    """Both must show the same windows and, with no costs, earn the same on long trades.

    gym-anytrading trades at the close after the one it showed, so our actions come one step later.
    """
    single, vector = ours(data, commission=0, slippage=0), ours(data, TradingVectorEnv, num_envs=2)
    for env in (peer, single, vector):
        env.reset()
    sides = [*sides[: STEPS - 2], 0, 0]
    earned = 0.0
    for side, earlier in zip(sides, [0, *sides], strict=False):
        shown, reward, *_ = peer.step(side)
        earned += float(reward)
        action = 0 if earlier else 2
        assert np.array_equal(single.step(action)[0], shown)
        assert np.array_equal(vector.step([action] * 2)[0][1], shown)
    assert abs(single.equity - single.starting_cash - earned) < 0.01


def episode(env, actions):
    env.reset(seed=0)
    step, started = env.step, time.process_time()
    for action in actions:
        step(action)
    return time.process_time() - started


def main():
    data, random = prices(), np.random.default_rng(1)
    peer, sides = StocksEnv(data, WINDOW, (WINDOW, BARS)), random.integers(2, size=STEPS).tolist()
    check(data, peer, sides)
    # Random actions, with the default costs: two steps in three trade.
    actions = random.integers(3, size=(STEPS, COPIES))
    jobs = {
        "peer": (peer, sides, 1),
        "G1": (ours(data), actions[:, 0].tolist(), 1),
        "G2": (ours(data, TradingVectorEnv, num_envs=COPIES), list(actions), COPIES),
    }
    rounds = [
        {name: STEPS * copies / episode(env, given) for name, (env, given, copies) in jobs.items()}
        for _ in range(ROUNDS)
    ]
    rate = {name: statistics.median(each[name] for each in rounds) for name in jobs}
    for name, work, target in ("G1", "One environment", 2), ("G2", f"{COPIES} copies", 20):
        ratio = statistics.median(each[name] / each["peer"] for each in rounds)
        print(
            f"{name}  {work}: {rate[name]:,.0f} steps a second, gym-anytrading {rate['peer']:,.0f}:"
            f" {ratio:.1f}x (floor {target}x)"
        )


if __name__ == "__main__":
    main()
