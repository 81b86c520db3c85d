"""A sweep of sma_cross beside vectorbt's, with each of its engines: time, memory and cores."""

import argparse
import itertools
import os
import resource
import subprocess
import sys
import time
from functools import partial

import numpy as np
import pandas as pd

CASH, FEE, ROUNDS = 1e6, 0.001, 5
GRID = {"fast": range(5, 30), "slow": range(30, 70)}
LARGE_GRID = {"fast": range(5, 105), "slow": range(30, 130)}
PER_BAR_GRID = {"fast": range(5, 45), "slow": range(30, 130)}
COMPARED = ["total_return", "sharpe", "max_drawdown"]


def prices(bars):
    """Random prices that revert to 100, so that a long run can still buy whole shares. They are
    made with pandas alone, so that measuring the peer's memory loads nothing of ours."""
    random = np.random.default_rng(0)
    shocks = pd.Series(np.append(0, random.normal(0, 0.008, 2 * bars - 1)) / 0.0005)
    levels = 100 * np.exp(shocks.ewm(alpha=0.0005, adjust=False).mean().to_numpy())
    open_, close = levels[::2], levels[1::2]
    columns = {"open": open_, "high": np.maximum(open_, close) * 1.002}
    columns |= {"low": np.minimum(open_, close) * 0.998, "close": close, "volume": 1e9}
    return pd.DataFrame(columns, pd.date_range("2000-01-03", periods=bars))


def ours(frame, grid=GRID, workers=None, agent="sma_cross"):
    from tradetrial.evals import sweep

    settings = {"cash": CASH, "commission": FEE, "slippage": 0, "fractional": False}
    return sweep(agent, frame, grid, workers=workers, **settings).table[COMPARED].to_numpy()


def peer(frame, engine, grid=GRID):
    import vectorbt

    vectorbt.settings["engine"] = engine
    closes = frame["close"]
    means = {
        bars: closes.rolling(bars).mean().to_numpy() for bars in itertools.chain(*grid.values())
    }
    gaps = np.array([means[fast] - means[slow] for fast, slow in itertools.product(*grid.values())])
    # A bar late, since they fill at the next open.
    entries, exits = np.zeros((2, len(frame), len(gaps)), bool)
    entries[1:], exits[1:] = gaps.T[:-1] > 0, gaps.T[:-1] < 0
    del gaps
    portfolio = vectorbt.Portfolio.from_signals(
        closes,
        entries,
        exits,
        price=frame["open"],
        size=0.5,
        size_type="percent",
        size_granularity=1,
        fees=FEE,
        init_cash=CASH,
        freq="1D",
    )
    return np.column_stack(
        [portfolio.total_return(), portfolio.sharpe_ratio(), -portfolio.max_drawdown()]
    )


def per_bar(view, fast, slow):
    asset = view.asset
    gap = asset.sma(fast) - asset.sma(slow)
    if asset.shares:
        return asset.sell() if gap < 0 else None
    return asset.buy(cash_fraction=0.5) if gap > 0 else None


def race(rounds=ROUNDS, **sides):
    """Each side's best wall and CPU seconds, over interleaved rounds."""
    times = {name: [] for name in sides}
    for _, (name, side) in itertools.product(range(rounds), sides.items()):
        wall, cpu = time.perf_counter(), time.process_time()
        side()
        times[name].append((time.perf_counter() - wall, time.process_time() - cpu))
    return {name: np.min(own, axis=0) for name, own in times.items()}


def peak_megabytes(side):
    """A new process's peak memory with its libraries loaded, after one sweep and after `ROUNDS`."""
    command = [sys.executable, __file__, "--peak", side]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return np.array(printed.split(), float)


def report_peak(side):
    work = partial(ours if side in ("ours", "large") else partial(peer, engine=side), prices(5_000))
    grid = LARGE_GRID if side == "large" else GRID
    for each, rounds in ({"fast": [5, 6], "slow": [30]}, 1), (grid, 1), (grid, ROUNDS - 1):
        for _ in range(rounds):
            work(grid=each)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(peak / (2**20 if sys.platform == "darwin" else 2**10))


def main():
    frame, cores, engines = prices(5_000), os.cpu_count(), ("numba", "rust")
    # First, since on Linux a child's peak starts at its parent's. One run fills numba's cache.
    peak_megabytes("ours")
    peaks = {side: peak_megabytes(side) for side in ("ours", "large", *engines)}
    found = ours(frame)
    for engine in engines:
        expected = peer(frame, engine)
        np.testing.assert_allclose(found[:, [0, 2]], expected[:, [0, 2]], rtol=1e-9, atol=1e-12)
        # vectorbt counts a return of 0 on the first bar, which has none.
        np.testing.assert_allclose(found[:, 1], expected[:, 1], rtol=2e-4)
    sides = {engine: partial(peer, frame, engine) for engine in engines}
    times = race(one=partial(ours, frame, workers=1), every=partial(ours, frame), **sides)
    best = min(engines, key=lambda engine: times[engine][0])
    (wall, cpu), one, every = times[best], times["one"], times["every"]
    print(f"1,000 sets, 5,000 bars. vectorbt ({best}): {wall:.2f} s")
    print(
        f"  1 core: {one[0] * 1e3:.0f} ms, {wall / one[0]:.1f}x ({cpu / one[1]:.1f}x by CPU time)"
    )
    print(f"  {cores} cores: {every[0] * 1e3:.0f} ms, {wall / every[0]:.1f}x")
    for title, read in {
        "memory that a sweep adds": lambda peak: peak[1] - peak[0],
        "peak of the process, one sweep": lambda peak: peak[1],
        f"peak of the process, {ROUNDS} sweeps": lambda peak: peak[2],
    }.items():
        own, theirs = max(read(peaks["ours"]), 1), read(peaks[best])
        print(f"  {title}: {own:,.0f} MB against {theirs:,.0f} MB, 1/{theirs / own:.1f}")

    growth = race(
        usual=partial(ours, frame, workers=1),
        sets=partial(ours, frame, LARGE_GRID, 1),
        bars=partial(ours, prices(50_000), workers=1),
    )
    for name in ("sets", "bars"):
        print(f"Ten times the {name}: {growth[name][1] / growth['usual'][1]:.1f}x the CPU time")
    print(f"Ten times the sets: {peaks['large'][1] / peaks['ours'][1]:.2f}x the peak memory")

    for title, rounds, work in (
        ("10,000 sets in threads", 3, partial(ours, frame, LARGE_GRID)),
        ("4,000 per-bar sets in processes", 1, partial(ours, frame, PER_BAR_GRID, agent=per_bar)),
    ):
        walls = race(rounds, one=partial(work, workers=1), every=work)
        gain = walls["one"][0] / walls["every"][0]
        print(f"{title}: {walls['every'][0]:.2f} s on {cores} cores, {gain:.2f}x one core's speed")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peak", help=argparse.SUPPRESS)
    side = parser.parse_args().peak
    report_peak(side) if side else main()
