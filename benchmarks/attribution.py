"""How often attribution's intervals hold the truth, and what it adds to a suite's time.

Run it with: python -m benchmarks.attribution [coverage] [time]
"""

import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from support.markets import FREE
from support.traders import scripted
from tradetrial import evals
from tradetrial.agents.strategies import random, sma_cross
from tradetrial.evals.suites import leaderboard, outcomes
from tradetrial.sim import Market, backtest

TRIALS, SYMBOLS, WARMUP, DAYS = 200, 12, 130, 252


def no_edge(seed):
    """One factor with fat tails and changing volatility. Every expected return is zero."""
    draws, legs = np.random.default_rng(seed), 2 * (WARMUP + DAYS)
    swings = np.exp(0.5 * np.sin(np.arange(legs) / 40 + draws.uniform(0, 7)))
    factor = np.linspace(0.5, 1.5, SYMBOLS)[:, None] * draws.standard_t(5, legs)
    levels = 100 * np.cumprod(1 + 0.005 * swings * (factor + draws.standard_t(5, factor.shape)), 1)
    ends = np.array([levels[:, ::2], levels[:, 1::2]])
    bars = np.stack([ends[0], ends.max(0), ends.min(0), ends[1], np.full_like(ends[0], 1e9)], 1)
    times = pd.bdate_range("2020-01-01", periods=legs // 2).to_numpy("datetime64[us]")
    return Market(tuple(f"S{each}" for each in range(SYMBOLS)), times, bars)


def measure_coverage():
    """With no edge and no costs, the true value of every figure is zero."""
    held = defaultdict(list)
    for seed in range(TRIALS):
        market = no_edge(seed)
        settings = FREE | {"start": pd.Timestamp(market.times[WARMUP]), "fractional": True}
        agents = {"random": random(seed=seed), "sma_cross": sma_cross()}
        found = evals.compare({k: backtest(each, market, **settings) for k, each in agents.items()})
        for row in (each for each in found.attributions if each.name in agents):
            for part in "market", "timing", "styles", "selection", "total":
                low, high = (getattr(row, f"{part}_{end}") for end in ("low", "high"))
                held[part, row.name].append(low <= 0 <= high)
        for row in (each for each in found.breakdowns if each.excess_low is not None):
            if row.kind in ("regime", "symbol"):
                held[f"excess by {row.kind}", row.name].append(
                    row.excess_low <= 0 <= row.excess_high
                )
    print(f"95% intervals that hold zero, in {TRIALS} markets of {SYMBOLS} symbols and {DAYS} days")
    print(pd.Series({k: f"{np.mean(each):.1%}" for k, each in held.items()}).unstack().to_string())


def measure_time():
    """The share of a suite's CPU time that attribution and the breakdowns take."""
    spent = []

    def timed(function):
        def call(*arguments):
            began = time.thread_time()
            found = function(*arguments)
            spent.append(time.thread_time() - began)
            return found

        return call

    months = pd.period_range("2005-01", "2012-12", freq="M").astype(str)
    suites = {
        "rules": {"agents": ["sma_cross", "breakout", "random"], "each_symbol": True},
        "a model, overruled in most runs": {
            "agents": ["llm"],
            "model": scripted("bull"),
            "sample": "AAPL",
            "repeats": 6,
            "set": {"rulebook.MaxWeight": 0.2},
        },
    }
    usual = {"sample": ["AAPL", "IBM", "MSFT"], "periods": [[each, each] for each in months]}
    with (
        patch.object(outcomes, "return_parts", timed(outcomes.return_parts)),
        patch.object(leaderboard, "with_breakdowns", timed(leaderboard.with_breakdowns)),
    ):
        for name, keys in suites.items():
            with tempfile.TemporaryDirectory() as store:
                spent.clear()
                began = time.process_time()
                found = evals.evaluate(**usual | keys, store=store, workers=1)
                rest = time.process_time() - began - sum(spent)
            runs = f"{len(found.runs):,} one-month runs of {name}"
            print(f"{runs}: {sum(spent):.1f} s on top of {rest:.1f} s, or {sum(spent) / rest:.0%}")


def main():
    parts = {"coverage": measure_coverage, "time": measure_time}
    for name in sys.argv[1:] or parts:
        parts[name]()


if __name__ == "__main__":
    main()
