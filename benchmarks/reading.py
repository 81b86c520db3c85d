"""Reading prices: a clean CSV against `pandas.read_csv`, and DataFrames against the clock."""

import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from tradetrial.sim.data import load
from tradetrial.sim.data.market_tables import to_tables


def frame(bars, seed=0, index=None):
    random = np.random.default_rng(seed)
    close = 100 * np.exp(np.cumsum(random.normal(0, 0.001, bars)))
    open_ = np.append(100, close[:-1])
    columns = {
        "open": open_,
        "high": np.maximum(open_, close) * 1.001,
        "low": np.minimum(open_, close) * 0.999,
        "close": close,
        "volume": random.integers(1, 10**6, bars),
    }
    if index is None:
        index = pd.date_range("2015-01-01", periods=bars, freq="min", name="date")
    return pd.DataFrame(columns, index).round(4)


def measure(jobs, rounds):
    """Each job's median wall and CPU seconds, over interleaved rounds."""
    taken = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            wall, cpu = time.perf_counter(), time.process_time()
            job()
            taken[name].append((time.perf_counter() - wall, time.process_time() - cpu))
    return {
        name: [statistics.median(clock) for clock in zip(*times, strict=True)]
        for name, times in taken.items()
    }


def clean_csv(bars=1_000_000):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "prices.csv")
        frame(bars).to_csv(path)
        jobs = {
            "pandas": lambda: pd.read_csv(path, parse_dates=["date"]),
            "tradetrial": lambda: load(path),
        }
        theirs, ours = jobs["pandas"](), jobs["tradetrial"]()
        np.testing.assert_array_equal(ours.times, theirs.pop("date"))
        np.testing.assert_allclose(ours.bars[0].T, theirs, rtol=1e-14)
        peer, own = measure(jobs, 7).values()
    print(
        f"D1, a CSV of {bars:,} bars: {own[0]:.2f} s against {peer[0]:.2f} s for pandas,"
        f" {peer[0] / own[0]:.2f}x as fast ({peer[1] / own[1]:.2f}x by CPU time)"
    )


def frames():
    days = pd.bdate_range("2010-01-01", periods=2500)
    many = {f"S{seed}": frame(len(days), seed, days) for seed in range(100)}
    sources = {
        "one frame of 5,000 bars": frame(5000),
        "one frame of 200,000 bars": frame(200_000),
        "100 frames of 2,500 bars": many,
        "the same as one wide frame": pd.concat(many, axis=1),
    }
    for name, source in sources.items():
        market = load(source)
        jobs = {
            "load": lambda source=source: load(source),
            "digest": market.digest,
            "to_tables": lambda market=market: to_tables(market),
        }
        taken = {step: measure({step: job}, 21)[step][1] for step, job in jobs.items()}
        print(f"{name}:", ", ".join(f"{step} {cpu * 1000:.2f} ms" for step, cpu in taken.items()))


if __name__ == "__main__":
    clean_csv()
    frames()
