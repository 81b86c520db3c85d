"""Small markets for working results out by hand, seeded ones for comparisons, and a scripted agent.

    result = play(market([100, (99, 101, 94, 96)]), {0: order("buy", shares=10, stop_loss=0.05)})

A bar is a close, `(open, high, low, close)`, the same with a volume, or None for no bar.
"""

import numpy as np
import pandas as pd

from tradetrial.sim import Market, ProposedOrder, backtest

FREE = {"commission": 0, "slippage": 0}


def _bar(given):
    if given is None:
        return (np.nan,) * 5
    return (*given, 1e6)[:5] if isinstance(given, tuple) else (*[given] * 4, 1e6)


def market(bars, *, times=None, **actions):
    """A market on weekdays from Monday 2024-01-01, with no checks. Bars alone are the symbol X.

    `dividends` and `splits` map a bar's number to the first symbol's action on it.
    """
    symbols = bars if isinstance(bars, dict) else {"X": bars}
    grid = np.array([[_bar(each) for each in own] for own in symbols.values()], float)
    times = pd.bdate_range("2024-01-01", periods=grid.shape[1]) if times is None else times
    for name, nothing in ("dividends", 0.0), ("splits", 1.0):
        if name in actions:
            values = np.full(grid.shape[:2], nothing)
            values[0, list(actions[name])] = list(actions[name].values())
            actions[name] = values
    times = pd.DatetimeIndex(times).to_numpy("datetime64[us]")
    return Market(tuple(symbols), times, np.ascontiguousarray(grid.swapaxes(1, 2)), **actions)


def order(action, symbol="X", **fields):
    return ProposedOrder(symbol, action, **fields)


def play(data, script, **settings):
    """Run with 10,000 of cash and no costs, answering on each bar what `script` holds for it."""
    return backtest(lambda view: script.get(view.bar), data, **{"cash": 10_000} | FREE | settings)


def fills(result):
    """Each fill as (bar, signed shares, price)."""
    table = result.fills
    bars = pd.Index(result.equity["time"]).get_indexer(table["time"])
    signed = table["shares"].where(table["side"] == "buy", -table["shares"])
    return list(zip(bars.tolist(), signed.round(9), table["price"].round(9), strict=True))


def outcomes(result):
    """Each order as its status, with the reason if it has one."""
    pairs = zip(result.orders["status"], result.orders["reason"].fillna(""), strict=True)
    return [f"{status}: {reason}" if reason else status for status, reason in pairs]


def gappy(seed, bars=250):
    """Seeded weekday bars with wicks, and now and then a wide gap."""
    random = np.random.default_rng(seed)
    gaps = random.normal(0, 0.004, bars) + random.normal(0, 0.05, bars) * (
        random.random(bars) < 0.06
    )
    moves = random.normal(0, 0.014, bars)
    close = 100 * np.exp(np.cumsum(gaps + moves))
    open_ = close / np.exp(moves)
    up, down = random.exponential(0.007, (2, bars))
    columns = {
        "Open": open_,
        "High": np.maximum(open_, close) * (1 + up),
        "Low": np.minimum(open_, close) * (1 - down),
        "Close": close,
        "Volume": random.integers(200, 5_000, bars).astype(float),
    }
    return pd.DataFrame(columns, pd.bdate_range("2020-01-01", periods=bars))
