"""How often the verdict is wrong, on made-up suites whose true Sharpe ratios are known.

Each suite has ten long-or-flat agents, five years and no costs. The market has fat tails and
clustered volatility, and positions last 20 days on average.
"""

import argparse
import math
import time

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from tradetrial.evals.stats import Contestant, intervals, pairwise, track, verdicts

AGENTS, YEAR, ALPHA = 10, 252, 0.05
DAYS = pd.bdate_range("2019-01-01", periods=5 * YEAR)
VOLATILITY = 0.01
DRIFT = 0.5 * VOLATILITY / math.sqrt(YEAR)
HOLDING_DAYS, RANDOM_TIMINGS = 20, 20


def shocks(random):
    """GARCH(1, 1) with Student's t of six degrees of freedom, and a variance of VOLATILITY**2."""
    variance, found = 1.0, []
    for draw in (random.standard_t(6, len(DAYS) + YEAR) / math.sqrt(6 / 4)).tolist():
        found.append(math.sqrt(variance) * draw)
        variance = 0.04 + 0.06 * found[-1] ** 2 + 0.9 * variance
    return VOLATILITY * np.array(found[YEAR:])


def long_days(random):
    """True on half of the days, in streaks."""
    return (random.integers(2) + np.cumsum(random.random(len(DAYS)) < 1 / HOLDING_DAYS)) % 2 == 1


def yearly_sharpe(mean, square):
    return mean / math.sqrt(square - mean**2) * math.sqrt(YEAR)


def true_sharpe(edge):
    """Of an agent that is long on the half of the days whose mean return is higher by `edge`."""
    return yearly_sharpe((DRIFT + edge) / 2, ((DRIFT + edge) ** 2 + VOLATILITY**2) / 2)


def edge_for(lead):
    """The edge that puts that agent `lead` above buy-and-hold, which is its best control."""

    def gap(edge):
        return true_sharpe(edge) - yearly_sharpe(DRIFT, DRIFT**2 + edge**2 + VOLATILITY**2) - lead

    return brentq(gap, 0, VOLATILITY)


def unskilled(random, market, repeats=1):
    """The returns of an agent that is long on days chosen at random."""
    return track([pd.Series(market * long_days(random), DAYS) for _ in range(repeats)])


def null_suite(seed, repeats):
    """All the agents and their one control time the market at random: equal true Sharpe ratios."""
    random = np.random.default_rng([seed, repeats])
    market = DRIFT + shocks(random)
    control = unskilled(random, market)
    agents = {str(number): unskilled(random, market, repeats) for number in range(AGENTS)}
    judged = {name: Contestant(runs, random_timing=control) for name, runs in agents.items()}
    found = verdicts(judged, alpha=ALPHA).values()
    sharpe = intervals(agents["0"]).sharpe
    return {
        "any agent called better": any(each.outcome == "better" for each in found),
        "the same without Holm's correction": any(
            gap.p_above <= ALPHA for each in found for gap in each.differences.values()
        ),
        "any agent called worse": any(each.outcome == "worse" for each in found),
        "any pair given a winner": len(pairwise(agents, alpha=ALPHA).tied_for_best) < AGENTS,
        "Sharpe interval holds the true value": sharpe.low <= true_sharpe(0) <= sharpe.high,
    }


def skilled_suite(seed, lead):
    """One agent has an edge and nine have none. The controls are buy-and-hold and random timing."""
    random, edge = np.random.default_rng([seed, 0]), edge_for(lead)
    good_days = long_days(random)
    market = DRIFT + np.where(good_days, edge, -edge) + shocks(random)
    controls = {"buy_and_hold": track(pd.Series(market, DAYS))}
    chance = unskilled(random, market, RANDOM_TIMINGS)
    agents = {str(number): unskilled(random, market) for number in range(1, AGENTS)}
    agents["skilled"] = pd.Series(market * good_days, DAYS)
    judged = {name: Contestant(runs, controls, chance) for name, runs in agents.items()}
    return {"found": verdicts(judged, alpha=ALPHA)["skilled"].outcome == "better"}


def report(title, outcomes):
    """Print how often each outcome was true, with its 95% margin."""
    print(title)
    for name, rate in pd.DataFrame(outcomes).mean().items():
        margin = 1.96 * math.sqrt(rate * (1 - rate) / len(outcomes))
        print(f"  {name:40}{rate:7.1%} ± {margin:.1%}", flush=True)


def measure_cpu():
    """The CPU time for all that a suite asks: verdicts, intervals and pairs."""
    random = np.random.default_rng(0)
    market = DRIFT + shocks(random)
    start = time.process_time()
    agents = {str(number): unskilled(random, market, 3) for number in range(AGENTS)}
    *rules, chance = (unskilled(random, market) for _ in range(4))
    controls = dict(zip("abc", rules, strict=True))
    verdicts({name: Contestant(runs, controls, chance) for name, runs in agents.items()})
    pairwise(agents)
    for runs in agents.values():
        intervals(runs)
    print(f"One suite: {time.process_time() - start:.2f} s of CPU")


def main(suites=500):
    measure_cpu()
    seeds = range(suites)
    for repeats in (1, 3):
        outcomes = [null_suite(seed, repeats) for seed in seeds]
        report(f"No skill, repeats={repeats}, {suites} suites", outcomes)
    for lead in (0.5, 1.0, 1.5, 2.0):
        outcomes = [skilled_suite(seed, lead) for seed in seeds]
        report(f"A true Sharpe ratio {lead} above the best control, {suites} suites", outcomes)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suites", type=int, default=500)
    main(parser.parse_args().suites)
