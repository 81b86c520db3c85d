"""Agents whose true worth is known, and markets in which nobody can have an edge.

    market = without_edge(real, seed=1)
    result = backtest(Ranker(market, noise(market, seed=1)), market)

Scores are `[bar, symbol]`. Those of `foresight` and `with_ic` look ahead, on purpose.
"""

import numpy as np
import pandas as pd
from scipy.stats import norm, rankdata

from tradetrial.sim import Decision, Market, ProposedOrder
from tradetrial.sim.market import CLOSE

YEAR, WEEK = 252, 5


def from_returns(returns, start="2010-01-04"):
    """A market of `[bar, symbol]` returns, in which each bar opens at the close before it."""
    closes = 100 * np.cumprod(1 + returns, axis=0).T
    opens = closes / (1 + returns.T)
    high, low = np.maximum(opens, closes), np.minimum(opens, closes)
    bars = np.stack([opens, high, low, closes, np.full_like(closes, 1e9)], axis=1)
    times = pd.bdate_range(start, periods=len(returns)).to_numpy("datetime64[us]")
    symbols = tuple(f"S{number:02}" for number in range(len(closes)))
    return Market(symbols, times, np.ascontiguousarray(bars))


def daily_returns(market):
    return pd.DataFrame(market.bars[:, CLOSE].T).pct_change().fillna(0)


def without_edge(market, seed, bars=3 * YEAR, rising=True):
    """The market's own days, drawn at random. A symbol expects its beta times the market's mean,
    or nothing unless `rising`. Either way, no portfolio has a higher Sharpe ratio than them all."""
    returns = daily_returns(market).to_numpy()[1:]
    index = returns.mean(axis=1)
    returns = returns - returns.mean(axis=0)
    betas = returns.T @ (index - index.mean()) / len(index) / index.var()
    days = np.random.default_rng(seed).integers(len(returns), size=bars)
    return from_returns(returns[days] + rising * betas * index.mean())


def factor_market(seed, bars=3 * YEAR, symbols=20, sharpe=0.5):
    """One factor with fat tails and clustered volatility, and betas from 0.5 to 1.5. Only the
    factor pays, with a yearly Sharpe ratio of `sharpe`."""
    dice, variance, shocks = np.random.default_rng(seed), 1.0, []
    for draw in (dice.standard_t(6, bars) / np.sqrt(1.5)).tolist():
        shocks.append(variance**0.5 * draw)
        variance = 0.04 + 0.06 * shocks[-1] ** 2 + 0.9 * variance
    factor = 0.01 * (np.array(shocks) + sharpe / np.sqrt(YEAR))
    betas = np.linspace(0.5, 1.5, symbols) if symbols > 1 else np.ones(1)
    own = 0.012 * np.sqrt(betas) * dice.standard_normal((bars, symbols))
    return from_returns(factor[:, None] * betas + own)


def ranks(values):
    """Each bar's values as normal scores."""
    values = np.nan_to_num(np.asarray(values, float))
    return norm.ppf((rankdata(values, axis=-1) - 0.5) / values.shape[-1])


def noise(market, seed):
    """Opinions that know nothing, and that last as a model's do: 0.8 of one is left in a week."""
    kept = 0.8 ** (1 / WEEK)
    scores = np.random.default_rng([seed, 1]).normal(size=(len(market.times), len(market.symbols)))
    for bar in range(1, len(scores)):
        scores[bar] = kept * scores[bar - 1] + np.sqrt(1 - kept**2) * scores[bar]
    return scores


def high_beta(market, seed):
    returns = daily_returns(market)
    together = returns.mul(returns.mean(axis=1), axis=0).rolling(YEAR, min_periods=1).mean()
    return ranks(together) + 0.3 * noise(market, seed)


def momentum(market, seed):
    gains = np.log1p(daily_returns(market)).rolling(YEAR // 2, min_periods=1).sum()
    return ranks(gains) + 0.3 * noise(market, seed)


def low_volatility(market, seed):
    return -ranks((daily_returns(market) ** 2).ewm(halflife=30).mean()) + 0.3 * noise(market, seed)


def favourites(market, seed, history=None):
    """It likes what did best over all of `history`, or by default of the market itself."""
    return ranks(daily_returns(history or market).mean()) + 0.3 * noise(market, seed)


def with_ic(market, seed, ic):
    """Scores that correlate by `ic` with the ranks of the next five bars' returns."""
    closes = pd.DataFrame(market.bars[:, CLOSE].T)
    return ic * ranks(closes.shift(-WEEK) / closes) + np.sqrt(1 - ic**2) * noise(market, seed)


def foresight(market):
    """Each symbol's return over the whole calendar year."""
    years = pd.DatetimeIndex(market.times).year
    return np.log1p(daily_returns(market)).groupby(years).transform("sum").to_numpy()


class Ranker:
    """Each week it holds the best fifth of the symbols by `scores`, bought in equal parts."""

    every = "week"

    def __init__(self, market, scores):
        self.times, self.symbols, self.scores = market.times, market.symbols, scores
        self.held = set()

    def scores_now(self, view):
        return self.scores[self.times.searchsorted(view.time.to_datetime64())]

    def decide(self, view):
        count = max(1, len(self.symbols) // 5)
        before, self.held = self.held, set(np.argsort(-self.scores_now(view))[:count].tolist())
        sold, bought = sorted(before - self.held), sorted(self.held - before)
        return [ProposedOrder(self.symbols[each], "sell") for each in sold] + [
            ProposedOrder(self.symbols[each], "buy", 1 / count) for each in bought
        ]


class Coin:
    """Each week it tosses a coin between cash and all the symbols. Once it is down by `quits_at`,
    it sells and then gives only errors, or with `raises` it raises one."""

    every = "week"

    def __init__(self, seed, quits_at=None, raises=False):
        self.seed, self.quits_at, self.raises = seed, quits_at, raises
        self.long = self.quit = False

    def decide(self, view):
        if self.quit and self.raises:
            raise RuntimeError("I would rather not say.")
        if self.quit:
            return Decision("error", error="I would rather not say.")
        self.quit = bool(self.quits_at and view.equity < (1 - self.quits_at) * view.starting_cash)
        heads = np.random.default_rng([self.seed, view.time.toordinal()]).random() < 0.5
        was_long, self.long = self.long, heads and not self.quit
        if self.long == was_long:
            return None
        weight = 1 / len(view.assets)
        return [each.buy(weight=weight) if self.long else each.sell() for each in view.assets]
