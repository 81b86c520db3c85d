"""What the store costs: a cold rule run against backtesting.py, a large run, and a large store.

Run it with: python -m benchmarks store
"""

import compileall
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from tradetrial import evals
from tradetrial.agents.strategies import sma_cross
from tradetrial.sim import backtest, load, sample
from tradetrial.sim.data import synthetic

ROUNDS = 7

PEER = """
import sys
import pandas as pd
from backtesting import Backtest, Strategy

class Cross(Strategy):
    def init(self):
        close = pd.Series(self.data.Close)
        self.gap = self.I(lambda: (close.rolling(10).mean() - close.rolling(30).mean()).fillna(0))

    def next(self):
        if self.gap[-1] > 0 and not self.position:
            self.buy(size=0.5)
        elif self.gap[-1] < 0 and self.position:
            self.position.close()

prices = pd.read_csv(sys.argv[1], index_col=0, parse_dates=True).rename(columns=str.title)
print(Backtest(prices, Cross, cash=100_000, commission=0.001).run()["Equity Final [$]"])
"""


def medians(sides, clock=time.perf_counter):
    """Each side's median time over interleaved rounds. A side is called with the round's number."""
    times = [[] for _ in sides]
    for number in range(ROUNDS):
        for side, taken in zip(sides, times, strict=True):
            started = clock()
            side(number)
            taken.append(clock() - started)
    return [statistics.median(taken) for taken in times]


def child_time():
    """CPU time, which other work on the machine disturbs less. Windows does not report it."""
    return sum(os.times()[2:4]) or time.perf_counter()


def cold_run(folder):
    # An installed package has its bytecode, as the peer does. An editable one may not.
    for layer in ("sim", "tools", "agents", "graphs", "evals", "app"):
        compileall.compile_dir(Path(evals.__file__).parents[1] / layer, quiet=1)
    file = folder / "prices.csv"
    market = synthetic(bars=5_000)
    market.frame(market.symbols[0]).to_csv(file)

    def python(*arguments):
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, check=True).stdout

    def ours(store):
        flags = "--agent", "sma_cross", "--data", file, "--slippage", 0, "--json"
        printed = python("-m", "tradetrial.app", "run", *flags, "--store", folder / store)
        return json.loads(printed)["final_equity"]

    def theirs(_):
        return float(python("-c", PEER, file))

    assert abs(ours("warm") - theirs(0)) < 0.01
    peer, new, again = medians(
        [theirs, lambda n: ours(f"new{n}"), lambda _: ours("warm")], child_time
    )
    print(f"Cold rule run, 5,000 bars: backtesting.py {peer:.2f} s")
    print(f"  into a new store: {new:.2f} s ({peer / new:.2f}x)")
    print(f"  the same run again: {again:.2f} s ({peer / again:.2f}x)")


def large_run(folder):
    for bars in (20_000, 200_000, 2_000_000):
        closes = 100 * np.exp(np.random.default_rng(0).normal(0, 5e-4, bars).cumsum())
        index = pd.date_range("2020", periods=bars, freq="min")
        market = load(pd.DataFrame({"close": closes}, index))
        free = {"commission": 0, "slippage": 0}
        bare, stored = medians(
            [
                lambda n, market=market, free=free: backtest(sma_cross(), market, **free),
                lambda n, market=market, free=free: evals.run(
                    sma_cross(), market, repeat=n, store=folder / "large", **free
                ),
            ],
            time.process_time,
        )
        print(
            f"{bars:,} bars: {bare * 1e3:.0f} ms of CPU, and {stored * 1e3:.0f} ms with the store"
        )


def large_store(folder):
    small, large = folder / "one", folder / "thousand"
    options = {"start": "2012", "end": "2012"}
    run_id = evals.run("sma_cross", sample(), store=small, **options).run_id
    shutil.copytree(small, large)
    for number in range(999):
        copy = f"{number:012o}".replace("0", "a").replace("1", "b")
        shutil.copytree(small / run_id, large / copy)
    evals.Store(large)
    jobs = {
        "Trace of one run": lambda store, n: evals.trace(run_id, store=store),
        "Storing a run": lambda store, n: evals.run(
            "sma_cross", sample(), store=store, repeat=n + 1, **options
        ),
        "Listing": lambda store, n: evals.runs(store=store),
        "SQL over all fills": lambda store, n: evals.sql(
            "SELECT sum(price) FROM fills", store=store
        ),
    }
    for title, job in jobs.items():
        sides = [lambda n, job=job, store=store: job(store, n) for store in (small, large)]
        one, many = medians(sides, time.process_time)
        print(
            f"{title}: {one * 1e3:.0f} ms, and {many * 1e3:.0f} ms among 1,000 ({many / one:.2f}x)"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in (cold_run, large_run, large_store):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part(Path(scratch))
