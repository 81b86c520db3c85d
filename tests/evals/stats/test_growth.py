from tradetrial import evals
from tradetrial.agents import random
from tradetrial.evals.stats.growth import earned_interval
from tradetrial.sim import backtest, synthetic

FREE = {"commission": 0, "slippage": 0}


def test_between_two_coins_the_interval_holds_zero_about_95_times_in_100():
    held = 0
    for seed in range(100):
        market = synthetic(bars=250, seed=seed)
        low, high = earned_interval(*(backtest(random(seed=n), market, **FREE) for n in (1, 2)))
        held += low <= 0 <= high
    assert 88 <= held <= 99


def test_a_rule_that_stops_a_sure_loss_earns_more_than_luck_and_an_idle_one_nothing(tmp_path):
    def churn(view):
        return view.asset.sell() if view.asset.shares else view.asset.buy(weight=0.9)

    run = evals.run(churn, synthetic(bars=120), commission="2%", store=tmp_path)
    capped, idle, _ = evals.regate(run, [{"MaxWeight": 0.1}, "LongOnly"]).rules.itertuples()
    assert 0 < capped.earned_low < capped.earned < capped.earned_high
    assert (idle.earned_low, idle.earned, idle.earned_high) == (0, 0, 0)


def test_a_few_days_give_no_interval():
    short = backtest(random(), synthetic(bars=10))
    assert earned_interval(short, short) == (None, None)
