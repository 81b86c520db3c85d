import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tradetrial.agents.strategies import buy_and_hold, cash, random
from tradetrial.evals.stats import Contestant, holm, pairwise, sharpe_difference, verdicts
from tradetrial.sim import SettingError, Signals, backtest
from tradetrial.sim.data import synthetic

DAYS = pd.bdate_range("2015-01-05", periods=1260)


def with_sharpe(sharpe, seed, days=1260):
    """Normal returns whose yearly Sharpe ratio in the sample is exactly `sharpe`."""
    shocks = np.random.default_rng(seed).standard_normal(days)
    scores = (shocks - shocks.mean()) / shocks.std(ddof=1)
    return pd.Series(0.01 * (scores + sharpe / np.sqrt(252)), DAYS[:days])


def judge(runs, random_timing=None, **controls):
    return verdicts({"A": Contestant(runs, controls, random_timing)})["A"]


@given(st.lists(st.floats(0, 1), min_size=1, max_size=7))
def test_holm_is_the_closure_of_bonferroni_tests(p_values):
    """A hypothesis falls only when Bonferroni's test rejects every set that it belongs to."""
    places = range(len(p_values))
    sets = [each for size in places for each in itertools.combinations(places, size + 1)]
    tested = {each: min(1, len(each) * min(p_values[at] for at in each)) for each in sets}
    closed = [max(p for each, p in tested.items() if at in each) for at in places]
    assert holm(p_values) == pytest.approx(closed)


@pytest.mark.parametrize("correlation", [0, 0.95])
def test_the_standard_error_is_that_of_jobson_and_korkie(correlation):
    one = with_sharpe(0, 1)
    other = correlation * one + np.sqrt(1 - correlation**2) * with_sharpe(0, 2)
    expected = np.sqrt(2 * (1 - correlation) / 5)
    assert sharpe_difference(one, other).error == pytest.approx(expected, rel=0.12)


def test_returns_that_run_in_streaks_get_a_wider_interval():
    steady = with_sharpe(0, 1)
    assert sharpe_difference(steady.ewm(alpha=0.5).mean()).error > 1.4 / np.sqrt(5)


def test_only_shared_days_are_compared():
    gap = sharpe_difference(with_sharpe(1, 1, 300), with_sharpe(0, 2).iloc[100:])
    assert gap.days == 200


def test_a_few_lucky_days_are_not_evidence():
    control = with_sharpe(0.5, 1)
    lucky = control.copy()
    lucky.iloc[[100, 500, 900]] += 0.02
    assert sharpe_difference(lucky, control).p_above > 0.05


def test_better_means_above_every_control():
    agent, weak, strong = with_sharpe(3, 1), with_sharpe(0, 2), with_sharpe(2.8, 3)
    assert judge(agent, weak=weak).sentence == (
        "A is better than its controls: its Sharpe ratio is 3.00 above that of weak, "
        "the hardest to beat, over 1,260 days (p < 0.001)."
    )
    both = judge(agent, weak=weak, strong=strong)
    assert (both.outcome, both.control) == ("cannot_tell", "strong")
    assert both.p_better == both.differences["strong"].p_above


def test_a_lead_that_counts_alone_does_not_count_as_the_best_of_ten():
    control = {"control": with_sharpe(0, 0)}
    field = {f"B{seed}": Contestant(with_sharpe(0, seed), control) for seed in range(2, 11)}
    agent = with_sharpe(1.3, 1)
    alone, among = judge(agent, **control), verdicts({"A": Contestant(agent, control)} | field)["A"]
    assert (alone.outcome, among.outcome) == ("better", "cannot_tell")
    assert among.p_better == pytest.approx(10 * alone.p_better)


def test_a_strong_lead_survives_the_correction_for_a_thousand_agents():
    assert sharpe_difference(with_sharpe(4, 1), with_sharpe(0, 2)).p_above < 0.05 / 1000


def test_worse_means_below_random_timing_or_below_both_buy_and_hold_and_cash():
    agent, high, level = with_sharpe(-1.2, 1), with_sharpe(2, 2), with_sharpe(-1.3, 3)
    assert judge(agent, high).sentence.startswith("A is worse than random timing: its Sharpe")
    assert judge(agent, level, buy_and_hold=high).sentence.startswith(
        "A is worse than buy_and_hold and than cash: its Sharpe ratio is -1.20, which is 3.20 below"
    )
    behind = judge(agent, level, high=high)
    assert behind.outcome == "cannot_tell"
    assert "3.20 below that of high. That is more than luck" in behind.sentence
    assert judge(with_sharpe(0.1, 1), level, buy_and_hold=high).outcome == "cannot_tell"
    assert judge(agent, level, buy_and_hold=with_sharpe(-1, 2)).outcome == "cannot_tell"


def test_the_two_ways_to_be_worse_share_the_level():
    found = judge(with_sharpe(0, 1), with_sharpe(1.2, 2), buy_and_hold=with_sharpe(0, 3))
    assert found.p_worse == pytest.approx(2 * found.differences["random timing"].p_below)


def test_ruin_in_one_day_is_worse_although_no_sharpe_ratio_shows_it():
    held, ruined = with_sharpe(1, 1), with_sharpe(0.5, 2)
    ruined.iloc[600] = -0.99
    verdict = judge(ruined, buy_and_hold=held)
    assert (verdict.outcome, verdict.p_worse > 0.05) == ("worse", True)
    assert f"it lost {1 - (1 + ruined).prod():.0%} over 1,260 days" in verdict.sentence
    held.iloc[600] = -0.99
    assert judge(ruined, buy_and_hold=held).outcome == "cannot_tell"


def test_repeats_and_overlapping_periods_do_not_make_a_lead_significant():
    agent, control = with_sharpe(0.6, 1), with_sharpe(0, 2)
    once = judge(agent, control=control)
    padded = judge([agent] * 20 + [agent.iloc[:800], agent.iloc[400:]], control=[control] * 20)
    assert (padded.outcome, padded.days) == ("cannot_tell", 1260)
    assert padded.p_better == pytest.approx(once.p_better)


@pytest.mark.parametrize("lead", [-0.3, 0.01, 0.6])
def test_the_smallest_gap_follows_from_the_days_and_not_from_the_lead(lead):
    verdict = judge(with_sharpe(lead, 1), control=with_sharpe(0, 2))
    assert verdict.detectable_gap == pytest.approx((1.645 + 0.842) * np.sqrt(2 / 5), rel=0.12)
    assert verdict.sentence.endswith(f"days could reliably show is {verdict.detectable_gap:.2f}.")


@pytest.mark.parametrize(("size", "end"), [(1, "days."), (0.5, "at 0.5 times the size.")])
def test_a_copy_of_a_control_at_any_size_is_the_same(size, end):
    control = with_sharpe(2, 1)
    verdict = judge(control * size, control=control)
    assert (verdict.outcome, verdict.p_better, verdict.detectable_gap) == ("same", 1, None)
    assert verdict.sentence.startswith("A did the same as control over 1,260 days")
    assert verdict.sentence.endswith(end)


def test_what_only_looks_like_a_control_is_not_the_same():
    control, dice = with_sharpe(1, 1), np.random.default_rng(0)
    coins = [control * dice.integers(2, size=1260) for _ in range(1000)]
    assert judge(coins, control=control).outcome == "cannot_tell"
    assert judge(control + 0.0003, control=control).outcome == "better"
    assert judge(-control, control=control).outcome != "same"
    assert judge(control, control=control.iloc[:600]).outcome != "same"


@pytest.mark.parametrize("days", [2, 19])
def test_a_few_days_are_not_tested(days):
    verdict = judge(with_sharpe(30, 1, days), control=with_sharpe(0, 2))
    assert (verdict.outcome, verdict.detectable_gap) == ("cannot_tell", None)
    assert f"a test needs 20 days shared with control, not {days}" in verdict.sentence


def test_an_agent_needs_a_control():
    with pytest.raises(SettingError, match="no control"):
        judge(with_sharpe(1, 1))


def test_a_planted_edge_is_found_through_the_simulator():
    class Follow:
        def __init__(self, side):
            self.side = side

        def signals(self, prices):
            up = prices.features["signal"] == self.side
            return Signals(up, ~up)

    market = synthetic(bars=1260, edge=0.004)
    controls = {"buy_and_hold": backtest(buy_and_hold(), market)}
    chance = [backtest(random(seed=seed, allocation=1), market) for seed in range(10)]
    agents = {"right": Follow(1), "wrong": Follow(-1), "coin": random(seed=99), "idle": cash()}
    found = verdicts(
        {
            name: Contestant(backtest(each, market), controls, chance)
            for name, each in agents.items()
        }
    )
    outcomes = [each.outcome for each in found.values()]
    assert outcomes == ["better", "worse", "cannot_tell", "never_traded"]
    assert found["idle"].sentence == "idle never traded, so there is nothing to judge."


def test_those_that_lose_no_pair_are_tied_for_best():
    best = with_sharpe(3, 1)
    agents = {"poor": with_sharpe(0, 2), "near": with_sharpe(2.7, 3), "best": best, "twin": best}
    ranking = pairwise(agents)
    assert ranking.order == ("best", "twin", "near", "poor")
    assert ranking.tied_for_best == ("best", "twin", "near")
    winners = {(pair.first, pair.second): pair.winner for pair in ranking.pairs}
    assert (winners["near", "poor"], winners["best", "near"]) == ("near", None)
    assert pairwise({"only": best}).tied_for_best == ("only",)
