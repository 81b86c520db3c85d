"""The skill tests on arrays, where the truth is known and trials are cheap."""

import numpy as np
import pytest
from scipy import stats

from tradetrial.evals.stats.betting import live_skill
from tradetrial.evals.stats.forecasts import Forecasts, past_rankings
from tradetrial.evals.stats.skill import Evidence, RunEvidence, run_evidence, skill_test, skills

WEEKS = np.datetime64("2020-01-06", "us") + np.arange(400) * np.timedelta64(7, "D")


def weekly(values, returns, source="scores"):
    """The returns have a standard deviation of about 2%."""
    count = len(values)
    past = np.vstack([np.full(returns.shape[1], np.nan), returns]).T
    rankings = past_rankings(past, np.arange(count), 52) if values.shape[1] > 1 else []
    times = WEEKS[:count], WEEKS[1 : count + 1]
    return Forecasts(source, *times, values, returns, rankings, np.full(count, 0.02))


def evidence(products, first=0, days=0):
    times = WEEKS[first : first + len(products) + 1] + np.timedelta64(days, "D")
    ones = np.ones(len(products))
    return Evidence("scores", times[:-1], times[1:], np.array([products, ones, ones, 0 * ones]))


def shown(forecasts):
    return skills({"agent": [run_evidence([forecasts])]})["agent"].shown


PRODUCTS = np.random.default_rng(3).normal(0.3, 1, 100)


def test_one_run_gets_students_t_test():
    expected = stats.ttest_1samp(PRODUCTS, 0, alternative="greater").pvalue
    assert skill_test([evidence(PRODUCTS)]).p_value == pytest.approx(expected)


def test_repeats_and_overlapping_periods_add_no_evidence():
    once = skill_test([evidence(PRODUCTS)])
    assert skill_test([evidence(PRODUCTS)] * 5) == once
    assert skill_test([evidence(PRODUCTS[:70]), evidence(PRODUCTS[30:], first=30)]) == once
    shifted = skill_test([evidence(PRODUCTS, days=days) for days in range(5)])
    assert shifted.p_value > once.p_value / 2
    assert shifted.windows <= 100


def test_the_level_is_shared_only_among_tests_that_measure_something():
    strong, weak = evidence(PRODUCTS), evidence(-PRODUCTS)
    alone = skill_test([strong]).p_value

    def corrected(own, other):
        return skills({"own": [own], "other": [other]})["own"]

    nothing = RunEvidence()
    assert corrected(RunEvidence(strong), nothing).selection.p_value == alone
    for own, other, test, times in (
        (RunEvidence(strong), RunEvidence(weak), "selection", 2),
        (RunEvidence(strong, weak), nothing, "selection", 1.25),
        (RunEvidence(weak, strong), nothing, "timing", 5),
    ):
        assert getattr(corrected(own, other), test).p_value == pytest.approx(alone * times)


def test_no_signal_depends_on_a_later_window():
    values, returns = np.random.default_rng(0).normal(0, 0.02, (2, 80, 12))
    whole, part = weekly(values, returns), weekly(values[:50], np.vstack([returns[:49], values[0]]))
    np.testing.assert_allclose(whole.selection_signal[:50], part.selection_signal, atol=1e-12)
    np.testing.assert_allclose(whole.timing_signal[:50], part.timing_signal)


@pytest.mark.parametrize("symbols", [1, 2, 3, 12])
def test_knowledge_is_found_and_a_known_drift_is_not(symbols):
    random, found = np.random.default_rng(symbols), np.zeros(2)
    for _ in range(20):
        drift = random.normal(0.005, 0.01, symbols)
        moves, noise = random.normal(0, 0.02, (2, 100, symbols))
        # It learns the drift slowly, so its past mean always lags.
        learner = drift * np.linspace(0, 4, 100)[:, None] + noise / 2
        found += shown(weekly(moves + noise, drift + moves)), shown(weekly(learner, drift + moves))
    assert found[0] == 20
    assert found[1] <= 3


def test_buying_after_falls_is_no_timing():
    """A drift that is estimated from the same falls would flatter it."""
    random, count = np.random.default_rng(0), 0
    for _ in range(300):
        returns = random.normal(0.003, 0.02, 52)
        fallen = np.convolve(returns, np.ones(13))[:51] < 0.03
        count += shown(weekly(np.append(0.0, fallen)[:, None], returns[:, None], "holdings"))
    assert count <= 21


def test_looking_every_week_for_five_years_keeps_false_alarms_rare():
    random, live, counts = np.random.default_rng(0), np.ones(260, bool), np.zeros(2)
    for _ in range(100):
        moves, noise = random.normal(0, 0.02, (2, 260, 1))
        for place, held in enumerate((noise > 0, noise + moves > 0)):
            forecasts = weekly(held.astype(float), moves + 0.003, "holdings")
            counts[place] += live_skill([forecasts], live).skill == "shown"
    assert counts[0] <= 5
    assert counts[1] == 100


def test_a_later_look_never_takes_a_live_result_back():
    moves, noise = np.random.default_rng(0).normal(0, 0.02, (2, 60, 20))
    forecasts = weekly(np.vstack([moves[:30], -moves[30:]]) + noise, moves)
    looks = [live_skill([forecasts], np.arange(60) < end).selection_p for end in (5, 30, 60)]
    assert looks[0] > 0.05 > looks[1] == looks[2]
