import runpy
from pathlib import Path

import pandas as pd
import pytest

from tradetrial.sim.data import synthetic

EXAMPLE = Path(__file__).parents[1] / "examples" / "train_policy.py"


def test_the_examples_policies_find_a_planted_edge_out_of_sample():
    pytest.importorskip("stable_baselines3", reason="needs the rl extra")
    market = synthetic(bars=600, edge=0.008)
    table = runpy.run_path(str(EXAMPLE))["compare"](market, pd.Timestamp(market.times[400]), 2_000)
    assert table.loc[["DQN", "PPO"], ["p vs random", "p vs cash"]].max(axis=None) < 0.01
