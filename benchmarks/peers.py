"""One moving-average crossover in other backtesters, each written in the quickest way we know.

Every function takes DataFrames and returns the final equity. Orders fill at the next open, with a
0.1% fee and no slippage.
"""

import os
import warnings

import numpy as np
import pandas as pd
import talib

CASH, FEE, FAST, SLOW = 1_000_000, 0.001, 10, 30

# backtesting.py draws a progress bar, which would count towards its time.
os.environ["TQDM_DISABLE"] = "1"


def spread(closes):
    closes = np.asarray(closes, float)
    return talib.SMA(closes, FAST) - talib.SMA(closes, SLOW)


def in_backtesting_py(frame, fraction):
    from backtesting import Backtest, Strategy

    class Crossover(Strategy):
        def init(self):
            self.spread = self.I(spread, self.data.Close)

        def next(self):
            gap = self.spread[-1]
            if gap > 0 and not self.position:
                self.buy(size=fraction)
            elif gap < 0 and self.position:
                self.position.close()

    with warnings.catch_warnings(action="ignore"):
        return Backtest(frame, Crossover, cash=CASH, commission=FEE).run()["Equity Final [$]"]


def _portfolio(opens, closes, gaps, fraction, **options):
    import vectorbt

    entries, exits = np.zeros((2, *gaps.shape), bool)
    entries[1:], exits[1:] = gaps[:-1] > 0, gaps[:-1] < 0
    sizing = {"size": fraction, "size_type": "percent", "size_granularity": 1}
    return vectorbt.Portfolio.from_signals(
        closes,
        entries,
        exits,
        price=opens,
        fees=FEE,
        init_cash=CASH,
        freq="1D",
        **sizing,
        **options,
    )


def in_vectorbt(frame, fraction, engine):
    """With all of its statistics."""
    gaps = spread(frame["Close"])
    portfolio = _portfolio(frame["Open"], frame["Close"], gaps, fraction, engine=engine)
    return portfolio.stats()["End Value"]


def in_vectorbt_shared(opens, closes, fraction, engine):
    """From wide tables of opens and closes, with no statistic but the final value."""
    gaps = np.array([spread(own) for own in closes.to_numpy().T]).T
    # Sales go first and purchases follow in the order of the symbols, as ours do.
    order = np.tile(np.arange(gaps.shape[1]), (len(gaps), 1))
    order[1:] = np.argsort(gaps[:-1] > 0, axis=1, kind="stable")
    shared = {"cash_sharing": True, "group_by": True, "call_seq": order, "engine": engine}
    return _portfolio(opens, closes, gaps, fraction, **shared).final_value()


def long_table(frames):
    return pd.concat(frames, names=["symbol", "date"]).rename(columns=str.lower).reset_index()


def in_pybroker(table, shares):
    """From a `long_table`. It cannot size at the fill price, so it is given `shares`."""
    import pybroker

    pybroker.disable_logging()
    pybroker.disable_progress_bar()

    def step(context):
        gap = context.indicator("spread")[-1]
        if gap > 0 and not context.long_pos():
            context.buy_shares, context.buy_fill_price = shares, pybroker.PriceType.OPEN
        elif gap < 0 and context.long_pos():
            context.sell_all_shares()
            context.sell_fill_price = pybroker.PriceType.OPEN

    fees = {"fee_mode": pybroker.FeeMode.ORDER_PERCENT, "fee_amount": 100 * FEE}
    config = pybroker.StrategyConfig(initial_cash=CASH, round_fill_price=False, **fees)
    strategy = pybroker.Strategy(table, table["date"].min(), table["date"].max(), config)
    indicator = pybroker.indicator("spread", lambda bars: spread(bars.close))
    strategy.add_execution(step, table["symbol"].unique().tolist(), indicators=indicator)
    return float(strategy.backtest().portfolio["market_value"].iloc[-1])
