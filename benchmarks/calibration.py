"""How often the verdict is wrong, through the broker and the real controls.

Run it with: python -m benchmarks.calibration [--trials N] [--prices FOLDER]
Each trial judges one agent alone with `compare`, over three years of a market with no edge: as one
period or as six. Every other market rises, and the rest have no drift. Real markets are random
days of the stocks in `--prices`, a CSV file each, and by default of the sample prices.
"""

import argparse
import itertools
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from support import known_agents as known
from support.markets import FREE
from tradetrial.evals import compare
from tradetrial.sim import backtest, load, sample

WARM_UP, BARS, PERIODS, REPEATS = known.YEAR, 3 * known.YEAR, 6, 4
RANKERS = {
    "noise": known.noise,
    "high beta": known.high_beta,
    "momentum": known.momentum,
    "low volatility": known.low_volatility,
}
AGENTS = [*RANKERS, "favourites", "coin", "quitting coin"]


def repeats_of(name, market, history, seed, periods):
    """The agent, or for a coin that quits in its only period, several of it."""
    if name in RANKERS:
        return [known.Ranker(market, RANKERS[name](market, seed))]
    if name == "favourites":
        return [known.Ranker(market, known.favourites(market, seed, history))]
    if name == "coin":
        return [known.Coin(seed)]
    count = REPEATS if periods == 1 else 1
    return [known.Coin(REPEATS * seed + each, quits_at=0.02) for each in range(count)]


def judge(agents, market, periods, costs):
    spans = np.array_split(market.times[WARM_UP:], periods)
    results = [
        backtest(agent, market, start=span[0], end=span[-1], **{} if costs else FREE)
        for agent in agents
        for span in spans
    ]
    row = compare({"agent": results})["agent"]
    return {
        "better": row.verdict == "better",
        "worse": np.nan if costs else row.verdict == "worse",
        "exposure": row.timing_exposure / row.exposure,
        "turnover": row.timing_turnover / row.turnover,
    }


def trials(real, rounds):
    """Each round judges every agent on each kind of market. One round in five has costs."""
    seeds = itertools.count()
    for number, prices, periods, name in itertools.product(
        range(rounds), ("real", "synthetic"), (1, PERIODS), AGENTS
    ):
        seed, rising, costs = next(seeds), number % 2, number % 5 == 4
        if prices == "real":
            market, history = known.without_edge(real, seed, WARM_UP + BARS, rising), real
        else:
            market = known.factor_market(seed, WARM_UP + BARS, sharpe=0.7 * rising)
            history = known.factor_market(seed + 10**6)
        found = judge(repeats_of(name, market, history, seed, periods), market, periods, costs)
        yield {"agent": name, "prices": prices, "periods": periods, "rising": rising, **found}


def report(table):
    """Print the share of wrong verdicts, and random timing's figures over the agent's."""
    columns = {
        "trials": ("better", "size"),
        "better": ("better", "mean"),
        "without costs": ("worse", "count"),
        "worse": ("worse", "mean"),
        "exposure": ("exposure", "median"),
        "turnover": ("turnover", "median"),
    }
    table = table.astype({"worse": float}).assign(all="all")
    for keys in ["agent", "prices", "periods"], "agent", ["prices", "periods"], "rising", "all":
        print(table.groupby(keys, sort=False).agg(**columns).round(3).to_string(), end="\n\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=102, help="for each agent and kind of market")
    parser.add_argument("--prices", type=Path)
    options = parser.parse_args()
    if options.prices:
        real = load([each for each in sorted(options.prices.glob("*.csv")) if each.stem != "SPY"])
    else:
        real = sample("AAPL", "IBM", "MSFT")
    report(pd.DataFrame(trials(real, options.trials)))
    print(f"{time.process_time():.0f} s of CPU")


if __name__ == "__main__":
    main()
