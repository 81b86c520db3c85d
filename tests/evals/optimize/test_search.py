import json
import sys
from dataclasses import replace

import pytest

from support.server import Server
from support.skill import AGENT, DUDS, PHRASE, TEMPLATE, answer
from tradetrial.agents import Analyst, ScriptedModel, sma_cross
from tradetrial.agents.models import ModelError
from tradetrial.evals import open_run, optimize, run, runs
from tradetrial.graphs import llm
from tradetrial.sim import SettingError
from tradetrial.sim.data import synthetic

EDGE, NOISE = (synthetic(bars=400, edge=edge, seed=2) for edge in (0.015, 0))
CANDIDATES = [f"{words}\n{TEMPLATE}" for words in (*DUDS, PHRASE)]
SMALL = {"every": 3, "episodes": 2, "test_start": EDGE.times[200]}


def search(store, market=EDGE, **options):
    model = ScriptedModel(lambda request: answer(request.messages))
    return optimize(AGENT, market, **{"model": model, "store": store} | SMALL | options)


@pytest.fixture(scope="module")
def evolved(tmp_path_factory):
    store = tmp_path_factory.mktemp("store")
    model = ScriptedModel(lambda request: answer(request.messages))
    return search(store, rounds=3, model=model), store, model


def test_rewriting_finds_the_phrase(evolved):
    found, _, _ = evolved
    assert found.prompt == f"{PHRASE}.\n\n{TEMPLATE}"
    assert found.gain
    assert found.sentence.startswith("Gain: ")


def test_prompts_that_never_saw_the_test_period_cost_the_test_nothing(evolved):
    found, _, _ = evolved
    assert found.trials == len(found.candidates) == 4
    assert found.p_value == pytest.approx(found.difference.p_above)


def test_the_periods_follow_each_other_and_only_two_runs_see_the_test(evolved):
    found, store, _ = evolved
    edges = [moment for each in found.periods.values() for moment in (each.start, each.end)]
    assert edges == sorted(set(edges))
    stored = runs(store=store)
    testing = stored[stored["last_bar"] >= found.periods["test"].start]
    assert set(testing["run_id"]) == set(found.test_runs.values())


def test_the_prompt_file_gives_the_winners_run(evolved):
    found, store, model = evolved
    agent = llm(analyst=Analyst(prompt=found.path, tool_rounds=0))
    again = run(agent, EDGE, model=model, every=3, store=store, **vars(found.periods["test"]))
    assert again.run_id == found.test_runs["winner"]


def test_the_rewriter_reads_masked_training_episodes_and_nothing_later(evolved, tmp_path):
    def read(model):
        texts = (each.messages[-1]["content"] for each in model.requests)
        return [text for text in texts if "already_tried" in text]

    _, _, model = evolved
    bars = EDGE.bars.copy()
    bars[..., 133:] = bars[..., :132:-1].copy()
    other = ScriptedModel(lambda request: answer(request.messages))
    search(tmp_path, replace(EDGE, bars=bars), rounds=1, model=other)
    assert read(other) == read(model)[:1]
    assert len(json.loads(read(model)[0])["episodes"][0]["decisions"]) >= 2
    assert not any("SYN1" in text or "2020" in text for text in read(model))


def test_a_bandit_finds_the_phrase_without_gepa(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "gepa", None)
    with pytest.raises(SettingError, match=r"tradetrial\[optimize\]"):
        search(tmp_path)
    found = search(tmp_path, candidates=CANDIDATES, out=tmp_path / "best.txt")
    assert (found.gain, found.trials) == (True, 5)
    assert (tmp_path / "best.txt").read_text() == CANDIDATES[-1]
    assert found.candidates["validation_sharpe"].notna().sum() == 3


def test_with_no_edge_there_is_no_gain_and_the_file_says_so(tmp_path):
    found = search(tmp_path, NOISE, candidates=CANDIDATES)
    assert not found.gain
    assert found.sentence.startswith("No gain")
    assert "showed no gain" in found.path.read_text()


def test_when_the_start_wins_the_test_period_stays_unused(tmp_path):
    holding = ScriptedModel({"reasoning": "", "confidence": 0, "orders": []})
    found = optimize(
        "llm", NOISE, model=holding, candidates=DUDS, store=tmp_path, every=30, episodes=1
    )
    assert (found.gain, found.prompt, found.test_runs) == (False, "", None)
    assert runs(store=tmp_path)["last_bar"].max() < NOISE.times[300]
    again = run(
        llm(analyst=Analyst(prompt=found.path)),
        NOISE,
        model=holding,
        every=30,
        store=tmp_path,
        **vars(found.periods["validation"]),
    )
    assert again.usage.calls == 0


def test_searching_again_on_one_test_period_counts_the_earlier_search(tmp_path):
    first = search(tmp_path, candidates=[f"{PHRASE} now.\n{TEMPLATE}"], episodes=1)
    second = search(tmp_path, candidates=CANDIDATES[-1:], episodes=1)
    assert (first.trials, second.trials) == (2, 3)
    assert (first.looks, second.looks) == (1, 2)
    assert first.p_value == first.difference.p_above
    assert second.p_value == 2 * second.difference.p_above
    assert "looked at this period 1 time" in second.sentence


def test_the_optimizers_own_model_is_asked_at_the_runs_server(tmp_path):
    roles = {"optimizer": "openai:writer", "optimizer.temperature": 0.7}
    with Server(lambda body: answer(body["messages"], [PHRASE])) as server:
        search(tmp_path, model=server.model(), roles=roles, rounds=1, every=30, episodes=1)
    assert [each["temperature"] for each in server.requests if each["model"] == "writer"] == [0.7]


def test_a_spent_budget_stops_the_search_and_a_larger_one_resumes_it(tmp_path):
    with Server(lambda body: answer(body["messages"], [PHRASE])) as server:
        model = server.model(price=(1, 1), max_tokens=200)
        options = {"model": model, "rounds": 1, "every": 10, "episodes": 1}
        # The starting prompt takes 21 calls and a probe, so the money ends at the rewrite.
        stopped = search(tmp_path, max_cost=0.0245, **options)
        assert (stopped.status, stopped.path, stopped.gain) == ("interrupted", None, False)
        assert "budget" in stopped.sentence
        assert 0 < stopped.usage.cost_usd <= 0.0245
        finished = search(tmp_path, max_cost=1, **options)
        asked = len(server.requests)
        again = search(tmp_path, max_cost=1, **options)
    assert PHRASE in finished.prompt
    assert asked == len(server.requests) == stopped.usage.calls + finished.usage.calls - 1
    assert (again.sentence, again.usage.calls) == (finished.sentence, 0)
    assert again.usage.cost_usd == pytest.approx((asked + 1) * 0.0011)


@pytest.mark.parametrize("words", ["{{ 1/0 }} {% if {#", "notes.txt"])
def test_a_models_prompt_is_neither_a_template_nor_a_files_name(tmp_path, words):
    holding = ScriptedModel({"reasoning": "", "confidence": 0, "orders": []})
    roles = {"optimizer": ScriptedModel({"prompt": words})}
    optimize(
        "llm", NOISE, model=holding, roles=roles, rounds=1, every=99, episodes=1, store=tmp_path
    )
    shown = holding.requests[-1].messages[0]["content"]
    assert words.replace(" ", "") in shown.replace(" ", "")


def test_a_model_that_fails_is_an_error_and_not_a_finding(tmp_path):
    with pytest.raises(ModelError, match="no usable prompt"):
        search(tmp_path, roles={"optimizer": ScriptedModel("{}")}, rounds=2, every=30)
    with pytest.raises(ModelError, match="Every prompt failed"):
        search(tmp_path, model=ScriptedModel("no"), candidates=CANDIDATES[:1], every=30)
    assert open_run(store=tmp_path).status == "failed"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"validation_start": "2021-01-01"}, "move the start"),
        ({"test_start": EDGE.times[-5]}, "the test after them 21 days"),
        ({"rounds": 0}, "rounds"),
        ({"limit": 3}, "no limit"),
        ({"candidates": [TEMPLATE]}, "besides the starting prompt"),
        ({"candidates": ["missing.txt"]}, "Cannot read"),
        ({"out": "nowhere/best.txt"}, "folder that exists"),
    ],
)
def test_a_bad_setting_is_refused_before_anything_is_spent(tmp_path, options, message):
    with pytest.raises(SettingError, match=message):
        search(tmp_path / "runs", **options)
    assert not (tmp_path / "runs").exists()


def test_an_agent_without_an_analyst_is_refused(tmp_path):
    with pytest.raises(SettingError, match="with an analyst"):
        optimize(sma_cross(), EDGE, store=tmp_path)
