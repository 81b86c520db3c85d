"""How often `skill` is shown, for agents whose true worth is known; and the speed of the rank IC.

Each trial of `alarms` and `power` goes through the broker and `compare`. The real prices are
the CSV files in --prices. Without them only made-up markets are used.
"""

import argparse
import math
import sys
import time
import warnings
from collections import Counter
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from tradetrial.evals import compare
from tradetrial.evals.stats import rank_ic
from tradetrial.evals.stats.betting import live_skill
from tradetrial.evals.stats.forecasts import Forecasts, past_rankings
from tradetrial.sim import Proposal, backtest, load

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from support import known_agents as known  # noqa: E402

YEAR, WEEKS, SYMBOLS = known.YEAR, 260, 40
TILTS = (known.noise, known.high_beta, known.momentum, known.low_volatility, known.favourites)


class Scorer(known.Ranker):
    """A ranker that also states its scores."""

    def decide(self, view):
        scores = dict(zip(self.symbols, self.scores_now(view).tolist(), strict=True))
        return Proposal(super().decide(view), scores=scores)


def is_shown(agent, market, seed, years, periods):
    """Run it from a random day after the market's first year, in one period or in several."""
    bars = years * YEAR // periods
    first = np.random.default_rng(seed).integers(YEAR, len(market.times) - bars * periods + 1)
    spans = [market.times[[start, start + bars - 1]] for start in first + bars * np.arange(periods)]
    days = [np.datetime_as_string(span, "D").tolist() for span in spans]
    results = [backtest(agent, market, start=start, end=end, warmup=YEAR) for start, end in days]
    return compare({"agent": results})["agent"].skill == "shown"


def report(title, outcomes):
    """Print how often skill was shown, with the 95% interval of that rate."""
    found = list(outcomes)
    low, high = binomtest(sum(found), len(found)).proportion_ci()
    rate = f"{sum(found) / len(found):6.1%} ({low:.1%} to {high:.1%})"
    print(f"  {title:44}{sum(found):4} of {len(found):<5}{rate}", flush=True)


def false_alarms(real, trials):
    """The trials of each agent take turns at scores and holdings, and at one period and four."""
    print("No skill, two years: shown at most 7% of the time")
    groups = {}
    for name in ("made-up", "real") if real else ("made-up",):
        for number, tilt in enumerate((*TILTS, None)):
            outcomes = []
            for trial in range(trials):
                seed, periods = number * trials + trial, (1, 4)[trial // 2 % 2]
                market = real if name == "real" else known.factor_market(seed, symbols=20)
                kind = (Scorer, known.Ranker)[trial % 2] if tilt else known.Coin
                agent = kind(market, tilt(market, seed)) if tilt else kind(seed, quits_at=0.02)
                outcomes.append(is_shown(agent, market, seed, 2, periods))
                for group in f"every {kind.__name__}", f"every trial in {periods} period(s)", "all":
                    groups.setdefault(group, []).append(outcomes[-1])
            report(f"{tilt.__name__ if tilt else 'quitting coin'}, {name} prices", outcomes)
    for group, outcomes in sorted(groups.items()):
        report(group, outcomes)


def power(market, trials):
    print("A true IC of 0.05 on 40 stocks: shown at least 75% of the time")
    for kind, source, years in (Scorer, "scores", 2), (known.Ranker, "holdings", 5):
        for periods in 1, years:
            agents = (kind(market, known.with_ic(market, seed, 0.05)) for seed in range(trials))
            outcomes = (is_shown(a, market, seed, years, periods) for seed, a in enumerate(agents))
            report(f"from {source}, {years} years in {periods} period(s)", outcomes)


def weekly_forecasts(seed, symbols, ic):
    """Five years of scores and of the holdings that follow them, on a made-up rising market."""
    market = known.factor_market(seed, 5 * WEEKS + 1, symbols, sharpe=1.0)
    returns, closes = known.daily_returns(market).to_numpy(), market.bars[:, 3, ::5].T
    at, later = np.arange(WEEKS) * 5, closes[1:] / closes[:-1] - 1
    scores = known.noise(market, seed)[at] + ic * later / later.std()
    held = scores >= np.sort(scores)[:, [-symbols // 5]] if symbols > 1 else scores > 0
    rankings = past_rankings(returns.T, at, YEAR) if symbols > 1 else []
    recent = pd.Series(returns.mean(axis=1) ** 2).ewm(halflife=20, min_periods=5).mean()
    rest = later, rankings, np.sqrt(5 * recent.to_numpy()[at])
    times = market.times[at], market.times[at + 5]
    sources = {"scores": scores, "holdings": held / max(1, symbols // 5)}
    return [Forecasts(source, *times, values, *rest) for source, values in sources.items()]


def forward_tests(trials):
    """The last look has the lowest p-value of all the looks, so it alone is worked out."""
    print("A forward test that is looked at every week for five years: at most 5% with no skill")
    live = np.ones(WEEKS, bool)
    for symbols, ic in (1, 0), (SYMBOLS, 0), (1, 0.25), (SYMBOLS, 0.05):
        runs = (weekly_forecasts(seed, symbols, ic) for seed in range(trials // (5 if ic else 1)))
        outcomes = (live_skill(sources, live).skill == "shown" for sources in runs)
        report(f"{symbols} symbol(s), a true IC of {ic}", outcomes)


def speed():
    import alphalens

    random, days = np.random.default_rng(0), pd.bdate_range("2014-01-01", periods=10 * YEAR)
    prices = pd.DataFrame(random.lognormal(0, 0.02, (len(days), 500)).cumprod(0), days)
    scores = pd.DataFrame(random.normal(size=prices.shape), days)
    factor, seconds = scores.stack(), Counter()

    def timed(name, work, *arguments, **options):
        start = time.process_time()
        found = work(*arguments, **options)
        seconds[name] = min(seconds[name] or math.inf, time.process_time() - start)
        return found

    with warnings.catch_warnings(action="ignore"), redirect_stdout(None):
        for _ in range(2):
            ours = timed("ours", rank_ic, scores, prices)
            prepare = alphalens.utils.get_clean_factor_and_forward_returns
            clean = timed("prepare", prepare, factor, prices, periods=[1], quantiles=None, bins=1)
            theirs = timed("ic", alphalens.performance.factor_information_coefficient, clean)
    np.testing.assert_allclose(ours.dropna(), theirs.iloc[:, 0], atol=1e-12)
    own, whole = seconds["ours"], seconds["prepare"] + seconds["ic"]
    print(f"Rank IC of 500 symbols over 10 years, from scores and prices: {own:.3f} s of CPU")
    print(f"  alphalens-reloaded: {whole:.2f} s, {whole / own:.0f}x (floor 10x)")
    print(f"  its IC step alone: {seconds['ic']:.2f} s, {seconds['ic'] / own:.0f}x")


def main():
    parts = ["speed", "forward", "alarms", "power"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--trials", type=int, default=100, help="for each line of alarms and power")
    parser.add_argument("--prices", type=Path, default=ROOT.parent / "shared/data/prices/largecaps")
    options = parser.parse_args()
    files = [each for each in sorted(options.prices.glob("*.csv")) if each.stem != "SPY"]
    real, chosen = load(files) if files else None, options.only or parts
    if "speed" in chosen:
        speed()
    if "forward" in chosen:
        forward_tests(10 * options.trials)
    if "alarms" in chosen:
        false_alarms(real, options.trials)
    if "power" in chosen:
        power(real or known.factor_market(0, 12 * YEAR, SYMBOLS), options.trials)


if __name__ == "__main__":
    main()
