"""The same orders through other backtesters: every fill and each bar's equity must agree."""

import warnings

import numpy as np
import pandas as pd
import pytest

from support.markets import fills, gappy, order
from tradetrial.agents.strategies import sma_cross
from tradetrial.sim import backtest, load

CASH, FEE = 100_000, 0.001
SEEDS = range(6)


def ours(agent, data, **settings):
    return backtest(agent, data, cash=CASH, commission=FEE, slippage=0, **settings)


def in_backtesting_py(frame, step):
    """Each bar's equity, and the fills. `step(strategy, bar)` is first called on bar 1."""
    import backtesting  # Here, since every worker imports this file and only one runs it.

    class Strategy(backtesting.Strategy):
        def init(self):
            pass

        def next(self):
            step(self, len(self.data) - 1)

    with warnings.catch_warnings(action="ignore"):
        stats = backtesting.Backtest(frame, Strategy, cash=CASH, commission=FEE).run()
    made = []
    for trade in (*stats["_strategy"].closed_trades, *stats["_strategy"].trades):
        made.append((trade.entry_bar, trade.size, trade.entry_price))
        if trade.exit_bar is not None:
            made.append((trade.exit_bar, -trade.size, trade.exit_price))
    return stats["_equity_curve"]["Equity"], made


def assert_same(result, equity, made):
    assert len(made) >= 8
    np.testing.assert_allclose(fills(result), made, rtol=1e-9)
    np.testing.assert_allclose(result.equity["equity"], equity, rtol=1e-9)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_crossover_agrees_with_backtesting_py(seed):
    frame = gappy(seed, 400)
    spread = (frame["Close"].rolling(5).mean() - frame["Close"].rolling(20).mean()).to_numpy()

    def step(strategy, bar):
        if spread[bar] > 0 and not strategy.position:
            strategy.buy(size=0.5)
        elif spread[bar] < 0:
            strategy.position.close()

    assert_same(ours(sma_cross(5, 20), frame), *in_backtesting_py(frame, step))


@pytest.mark.parametrize("seed", SEEDS)
def test_long_and_short_brackets_agree_with_backtesting_py(seed):
    frame, random = gappy(seed, 400), np.random.default_rng(seed)
    sides = random.choice([-1, 0, 1], len(frame))
    sides[0] = 0
    stops, targets = frame["Close"].to_numpy() * (
        1 + sides * random.uniform(0.004, 0.06, (2, len(frame))) * [[-1], [1]]
    )

    def step(strategy, bar):
        if sides[bar] and not strategy.position:
            enter = strategy.buy if sides[bar] > 0 else strategy.sell
            enter(size=40, sl=stops[bar], tp=targets[bar])

    def agent(view):
        bar = view.bar
        if sides[bar] and not view.asset.shares:
            enter = view.asset.buy if sides[bar] > 0 else view.asset.short
            return enter(shares=40, stop_loss_price=stops[bar], take_profit_price=targets[bar])
        return None

    result = ours(agent, frame, shorts=True, borrow_fee=0)
    assert {"stop_loss", "take_profit"} <= set(result.trades["exit_reason"])
    assert_same(result, *in_backtesting_py(frame, step))


@pytest.mark.parametrize("seed", SEEDS)
def test_limit_and_stop_entries_agree_with_backtesting_py(seed):
    # No brackets here: after such an entry, backtesting.py arms them a bar late.
    frame, random = gappy(seed, 400), np.random.default_rng(seed)
    sides, kinds = random.choice([-1, 1], len(frame)), random.choice(["limit", "stop"], len(frame))
    away = random.uniform(0, 0.03, len(frame)) * sides * np.where(kinds == "stop", 1, -1)
    levels = frame["Close"].to_numpy() * (1 + away)

    def step(strategy, bar):
        if bar % 5 == 1:
            enter = strategy.buy if sides[bar] > 0 else strategy.sell
            enter(size=40, **{kinds[bar]: levels[bar]})
        elif bar % 5 == 4:
            for working in tuple(strategy.orders):
                working.cancel()
            strategy.position.close()

    def agent(view):
        bar = view.bar
        if bar % 5 == 1:
            enter = view.asset.buy if sides[bar] > 0 else view.asset.short
            return enter(shares=40, expires=3, **{kinds[bar]: levels[bar]})
        return view.asset.exit() if bar % 5 == 4 else None

    assert_same(ours(agent, frame, shorts=True, borrow_fee=0), *in_backtesting_py(frame, step))


def in_backtrader(frames, methods):
    """Each bar's equity, and the fills. `methods` are those of the strategy."""
    import backtrader

    equity, made = [], []

    class Strategy(methods, backtrader.Strategy):
        def notify_cashvalue(self, cash, value):
            equity.append(value)

        def notify_order(self, done):
            if done.status == done.Completed:
                made.append((len(self.data) - 1, done.executed.size, done.executed.price))

    cerebro = backtrader.Cerebro(stdstats=False, cheat_on_open=hasattr(methods, "next_open"))
    for frame in frames.values():
        cerebro.adddata(backtrader.feeds.PandasDirectData(dataname=frame, openinterest=-1))
    cerebro.addstrategy(Strategy)
    cerebro.broker.setcash(CASH)
    cerebro.broker.setcommission(commission=FEE)
    cerebro.run()
    return equity, made


def assert_same_portfolio(result, equity, made):
    assert len(made) >= 40
    np.testing.assert_allclose(sorted(fills(result)), sorted(made), rtol=1e-9)
    np.testing.assert_allclose(result.equity["equity"], equity, rtol=1e-9)


def portfolio(seed):
    return {name: gappy(10 * seed + index) for index, name in enumerate("ABCD")}


@pytest.mark.parametrize("seed", SEEDS[:3])
def test_shared_cash_agrees_with_backtrader(seed):
    frames = portfolio(seed)
    closes = pd.DataFrame({name: frame["Close"] for name, frame in frames.items()})
    spread = (closes.rolling(5).mean() - closes.rolling(20).mean()).shift().to_numpy()

    class Crossover:
        def next_open(self):
            cash, pairs = (
                self.broker.getcash(),
                zip(self.datas, spread[len(self.data) - 1], strict=True),
            )
            held = [(feed, self.getposition(feed).size, gap) for feed, gap in pairs]
            for feed, shares, gap in held:
                if shares and gap < 0:
                    self.close(feed)
                    cash += shares * feed.open[0] * (1 - FEE)
            for feed, shares, gap in held:
                if not shares and gap > 0:
                    size = int(0.4 * cash / (feed.open[0] * (1 + FEE)))
                    self.buy(feed, size=size)
                    cash -= size * feed.open[0] * (1 + FEE)

    result = ours(sma_cross(5, 20, 0.4), frames)
    assert_same_portfolio(result, *in_backtrader(frames, Crossover))


@pytest.mark.parametrize("seed", SEEDS[:3])
def test_resting_entries_and_exits_of_a_portfolio_agree_with_backtrader(seed):
    import backtrader

    frames, random = portfolio(seed), np.random.default_rng(seed)
    kinds, away = random.choice(["limit", "stop"], (250, 4)), random.uniform(0, 0.03, (250, 4))

    def terms(bar, index, close, held):
        above = (kinds[bar, index] == "stop") != bool(held)
        return kinds[bar, index], close * (1 + away[bar, index] * (1 if above else -1))

    class Resting:
        def next(self):
            for working in tuple(self.broker.pending) if len(self) % 4 == 1 else ():
                self.cancel(working)
            for index, feed in enumerate(self.datas if len(self) % 4 == 1 else ()):
                held = self.getposition(feed).size
                kind, level = terms(len(self) - 1, index, feed.close[0], held)
                style = getattr(backtrader.Order, kind.title())
                (self.sell if held else self.buy)(feed, size=30, price=level, exectype=style)

    def agent(view):
        for index, asset in enumerate(view.assets):
            kind, level = terms(view.bar, index, asset.price, asset.shares)
            yield asset.cancel()
            yield order("sell" if asset.shares else "buy", asset.symbol, shares=30, **{kind: level})

    assert_same_portfolio(ours(agent, load(frames), every=4), *in_backtrader(frames, Resting))
