import json

import pytest

from support.kit import trial
from tradetrial.agents import Analyst, Bound, Memory, breakout, cash, dip, grid, rsi_reversion
from tradetrial.agents.triggers import Cross, StopHit
from tradetrial.graphs import build_agent, commander, debate, hybrid, llm, preview, tuner
from tradetrial.graphs.registry import describe
from tradetrial.sim import SettingError, sample


@pytest.mark.parametrize(
    ("name", "settings", "wanted"),
    [
        ("Hybrid", {"analyst.persona": "value"}, hybrid(analyst=Analyst(persona="value"))),
        ("hybrid", {"memory": "none", "rulebook": "none"}, hybrid(memory=None, rulebook=[])),
        (
            "hybrid",
            {"triggers": ["stop", {"cross": {"fast": 5}}]},
            hybrid(triggers=[StopHit(), Cross(5)]),
        ),
        ("llm", {"memory.horizon": 9}, llm(memory=Memory(horizon=9))),
        ("tuner", {"strategy": {"depth": 0.04}}, tuner(strategy=dip(depth=0.04))),
        ("tuner", {"strategy.rsi_reversion.period": 7}, tuner(strategy=rsi_reversion(period=7))),
        ("tuner", {"bounds.depth": [0.01, 0.03]}, tuner(bounds={"depth": Bound(0.01, 0.03)})),
        ("commander", {"strategies": "dip,cash"}, commander(strategies=[dip(), cash()])),
        (
            "commander",
            {"strategies.grid.levels": 3},
            commander(strategies=[breakout(), grid(levels=3), cash()]),
        ),
        ("debate", {"rounds": 2, "bull.model": "local"}, debate(rounds=2, bull={"model": "local"})),
    ],
)
def test_settings_build_what_python_builds_and_come_back_from_json(name, settings, wanted):
    agent = build_agent(name, settings)
    assert agent == wanted
    assert build_agent(*json.loads(json.dumps(describe(agent)))) == wanted


@pytest.mark.parametrize(
    ("name", "settings", "words"),
    [
        ("hybird", {}, "Did you mean 'hybrid'"),
        ("hybrid", {"analyst.personna": "x"}, "Did you mean 'persona'"),
        ("hybrid", {"memory.recall": -1}, "Bad value -1 for recall"),
        ("hybrid", {"triggers": {"cross": 5}}, "keys and values"),
        ("tuner", {"strategy": "cash"}, "no numeric fields"),
        ("tuner", {"bounds.stop": [0, 1]}, "Unknown dip parameter 'stop'"),
        ("tuner", {"bounds.depth": [0.1, 0.2]}, "starts at 0.02"),
        ("sma_cross", {"fsat": 5}, "Did you mean 'fast'"),
    ],
)
def test_a_bad_setting_is_named(name, settings, words):
    with pytest.raises(SettingError, match=words):
        build_agent(name, settings)


def test_preview_shows_the_prompt_that_a_run_sends_and_asks_no_model():
    agent = hybrid(analyst=Analyst(persona="value", model="openai:costly"))
    [shown] = preview(agent, sample(), at="2012-06-02")
    [sent] = trial(
        hybrid(analyst=Analyst(persona="value")), start="2012-06-04", limit=1
    ).trace.model_calls
    assert (shown.messages, shown.settings) == (json.loads(sent.prompt), json.loads(sent.settings))


def test_preview_shows_each_role_of_a_debate():
    shown = preview("debate", sample(), at="2012-06-04")
    assert [each.node for each in shown] == ["technical", "bull", "bear", "trader"]


@pytest.mark.parametrize(
    ("settings", "wanted"),
    [
        (
            {"rulebook.MaxWeight": 0.8, "rulebook.StopLoss.most": 0.05, "rulebook.LongOnly": False},
            "NoLeverage, MaxWeight(0.8), StopLoss(0.02, 0.05), DrawdownHalt(0.15, 20)",
        ),
        ({"rulebook": ["LongOnly"], "rulebook.MaxWeight": 0.8}, "LongOnly, MaxWeight(0.8)"),
    ],
)
def test_setting_one_rule_leaves_the_others(settings, wanted):
    assert str(build_agent("hybrid", settings).rulebook) == wanted
