"""The pages show a suite's two answers, and what changed in a run."""

import html
import re
import shutil
from datetime import datetime
from pathlib import Path

import pytest

from support.kit import HOLD
from support.pages import figure, words
from tradetrial import evals
from tradetrial.agents.models import ScriptedModel
from tradetrial.evals.runs import provenance
from tradetrial.evals.whatifs import forward as forwarding
from tradetrial.sim import Proposal, sample, synthetic

FIRST_STORE = Path(__file__).parents[2] / "evals" / "stores" / "format-1"


def scorer(view):
    scores = {each.symbol: each.feature("signal") for each in view.assets if each.bars}
    best = max(scores, key=scores.get)
    orders = [view[s].buy(weight=0.5) if s == best else view[s].sell() for s in scores]
    return Proposal(orders, scores=scores)


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    data = synthetic(symbols=12, bars=120, edge=0.008)
    store = tmp_path_factory.mktemp("answers")
    return evals.evaluate(agents=[scorer, "buy_and_hold"], data=data, risk_free="3%", store=store)


def test_a_suites_page_starts_with_both_answers_and_states_its_method(found, client_of):
    response = client_of(found.store).get("/suites/latest")
    top, rest = words(response).split("Leaderboard", 1)
    assert all(each in top for each in found.sentences)
    assert 'class="badge shown"' in response.text
    assert 'class="badge same"' in response.text
    for title in "Smallest gap", "Skill CSV", "Attribution CSV", "By symbol CSV", "the past alone":
        assert title in rest
    assert "Cash earns the risk-free rate (3%)" in rest
    assert "By period" not in rest
    assert html.unescape(re.search(r'data-latex="([^"]*)"', response.text)[1]) == found.to_latex()


def test_the_chart_of_attribution_has_the_tables_figures(found, client_of):
    drawn = figure(client_of(found.store).get("/suites/latest"), "parts")["scorer"]
    [row] = [each for each in found.attributions if each.name == "scorer"]
    assert (drawn["x"][0], drawn["x"][-1]) == (row.market, row.total)
    assert drawn["error_x"]["array"][-1] == pytest.approx(row.total_high - row.total)


def test_a_decision_lists_its_scores_with_the_best_first(found, client_of):
    run_id = next(each.run_id for each in found.runs if each.name == "scorer")
    scores = evals.trace(run_id, decision_id=5, store=found.store).proposal["scores"]
    listed = (f"{each} {scores[each]:.4g}" for each in sorted(scores, key=scores.get, reverse=True))
    assert " ".join(listed) in words(client_of(found.store).get(f"/runs/{run_id}/decisions/5"))


def test_a_suite_of_the_first_release_shows_only_what_it_was_judged_by(client_of, tmp_path):
    store = shutil.copytree(FIRST_STORE, tmp_path / "runs")
    old = evals.open_suite(store=store)
    for text in words(client_of(store).get("/suites/latest")), old._repr_html_(), old.to_latex():
        assert "cannot tell" in text.lower()
        for new in (
            "know anything",
            "Skill",
            "Attribution",
            "random symbols",
            "isk-free",
            "stand-in",
        ):
            assert new not in text
    assert "rotated to other days" in old.to_latex()
    assert {each.mode for each in old.plot().data} == {"markers"}


def test_a_forward_test_shows_its_live_score_and_its_upgrade(client_of, tmp_path, monkeypatch):
    prices = sample("IBM").frame("IBM")
    run = evals.run("buy_and_hold", prices[:"2012-03-01"], start="2012-02", store=tmp_path)
    monkeypatch.setattr(provenance, "current_version", lambda: "9.9.9")
    for day in 2, 5, 6:
        monkeypatch.setattr(forwarding, "utc_now", lambda day=day: datetime(2012, 3, day, 23))
        live = evals.forward(run.run_id, prices[: f"2012-03-0{day}"], store=tmp_path).live
    text = words(client_of(tmp_path).get(f"/runs/{run.run_id}"))
    assert (
        f"Over their 2 bars: return {live.total_return:+.2%}, market {live.market_return:+.2%}"
        in text
    )
    assert "From 2012-03-02, tradetrial is 9.9.9." in text


def test_a_run_says_from_when_its_model_answered_in_another_version(client_of, tmp_path):
    class Moving(ScriptedModel):
        def answer(self, request, turn):
            entry = super().answer(request, turn)
            entry.model_version = "may" if len(self.requests) < 3 else "june"
            return entry

    keys = {"start": "2012", "every": "bar", "limit": 4, "store": tmp_path}
    run = evals.run("llm", sample(), model=Moving(HOLD), **keys)
    text = words(client_of(tmp_path).get(f"/runs/{run.run_id}"))
    assert "From 2012-01-05, scripted answers as june. It was may." in text
