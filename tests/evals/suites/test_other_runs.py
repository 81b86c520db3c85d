"""Random timing does not copy an agent's choice of the runs in which it holds."""

import numpy as np
import pytest

from support import known_agents as known
from support.markets import FREE
from tradetrial.evals import compare, evaluate
from tradetrial.sim import backtest


def once(view):
    """One call a run, which the feature `call` makes for it."""
    weight = 1 / len(view.assets)
    return [
        each.buy(weight=weight) for each in view.assets if each.feature("call") and not each.shares
    ]


def frames(seed, symbols, periods, bars, foresight=True):
    """Prices with a `call` that lasts for each period, and the periods."""
    market = known.factor_market(seed, periods * bars, symbols, sharpe=0.5 * (seed % 2))
    found = {symbol: market.frame(symbol) for symbol in market.symbols}
    dice = np.random.default_rng([seed, 2])
    for prices in found.values():
        closes = prices["close"].to_numpy().reshape(periods, bars)
        calls = closes[:, -1] > closes[:, 0] if foresight else dice.random(periods) < 0.5
        prices["call"] = calls.repeat(bars) * 1.0
    days = market.times.astype("datetime64[D]").astype(str).reshape(periods, bars)
    return found, days[:, [0, -1]].tolist()


def each_symbol(prices, spans, **settings):
    return [
        backtest(once, {symbol: frame}, start=start, end=end, **settings)
        for symbol, frame in prices.items()
        for start, end in spans
    ]


def test_holding_only_in_the_symbol_years_that_rise_is_better(tmp_path):
    prices, spans = frames(0, symbols=6, periods=5, bars=250)
    periods = [{"start": start, "end": end} for start, end in spans]
    keys = {"data": prices, "each_symbol": True, "periods": periods}
    found = evaluate(keys, agents=[once, "buy_and_hold"], store=tmp_path, workers=1)
    row = found["once"]
    assert (row.verdict, found["buy_and_hold"].verdict) == ("better", "same")
    assert row.timing_exposure == pytest.approx(row.exposure, abs=0.15)
    assert row.skill_sentence.endswith("Its choices between runs are not tested for skill.")
    by_hand = compare({"once": each_symbol(prices, spans)[::-1]})["once"]
    assert by_hand.timing_sharpe == pytest.approx(row.timing_sharpe, abs=1e-12)


def test_holding_only_the_symbols_that_rise_in_one_period_is_not_copied():
    prices, spans = frames(1, symbols=12, periods=1, bars=250)
    row = compare({"once": each_symbol(prices, spans)})["once"]
    assert row.timing_sharpe < row.sharpe - 0.3


@pytest.mark.parametrize("symbols", [1, 3])
def test_one_right_call_in_each_short_period_is_better(symbols):
    prices, spans = frames(2, 1, periods=30, bars=21)
    data = dict.fromkeys("ABC"[:symbols], prices["S00"])
    row = compare({"once": [backtest(once, data, start=a, end=b) for a, b in spans]})["once"]
    assert row.verdict == "better"
    assert row.timing_turnover == pytest.approx(row.turnover, rel=0.2)


def test_no_draw_follows_a_later_fill():
    """It buys B just after a jump in both. A draw in A that followed earlier would gain."""
    market = known.from_returns(np.where(np.arange(60)[:, None] == [40, 40], 0.5, 0.0))
    a, b = (market.frame(each).assign(call=0.0) for each in market.symbols)
    b.loc[b.index[40] :, "call"] = 1.0
    # With days missing, the fill's bar of the run is one that A has before the jump.
    b = b.drop(b.index[5:20])
    results = [backtest(once, {"A": a}, fill="close"), backtest(once, {"B": b}, fill="close")]
    assert compare({"once": results})["once"].timing_sharpe <= 0


def coin_verdicts(seeds, symbols, periods, bars):
    trials = (frames(seed, symbols, periods, bars, foresight=False) for seed in seeds)
    return [compare({"coin": each_symbol(*each, **FREE)})["coin"].verdict for each in trials]


def test_a_coin_that_makes_one_call_a_run_is_seldom_better_or_worse():
    verdicts = coin_verdicts(range(20), symbols=2, periods=3, bars=40)
    assert verdicts.count("better") + verdicts.count("worse") <= 2
