"""Controls decide when their agent does, and stand-ins take the place of its model."""

import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from langgraph.graph import StateGraph

from support.server import Server
from support.traders import scripted, served
from tradetrial.agents import Analyst, Rulebook, part, rules
from tradetrial.agents.models import Request, ScriptedModel
from tradetrial.agents.stand_ins import reply
from tradetrial.evals import compare, demo, evaluate, execute, open_run, plan, replay, run
from tradetrial.evals.suites.controls import stand_ins
from tradetrial.graphs import TradingState, debate, hybrid, nodes
from tradetrial.sim import Proposal, Signals, backtest
from tradetrial.sim.data import load, sample
from tradetrial.tools import briefing

SPAN = {"start": "2012-04", "end": "2012-07"}
BASE = {"sample": "AAPL", **SPAN}


def stored(found, name):
    return open_run(next(each.run_id for each in found.runs if each.name == name))


def rising(symbols):
    days = pd.bdate_range("2020-01-01", periods=50)
    return {f"S{n:02}": pd.Series(np.linspace(10, 11, 50), days) for n in range(symbols)}


def answering(**answer):
    return ScriptedModel({"reasoning": "", "confidence": 0.5, "lessons": [], **answer})


def spent(result):
    first = result.fills[result.fills["time"] == result.fills["time"].min()]
    return (first["shares"] * first["price"]).tolist()


@pytest.mark.parametrize(
    ("rule", "by_averages", "by_buying"),
    [
        (rules.LongOnly(), 50_000, 100_000),
        (rules.MaxGross(0.3), 30_000, 30_000),
        (rules.CashReserve(0.2), 50_000, 80_000),
        (rules.MaxTurnover(0.1), 10_000, 10_000),
    ],
)
def test_stand_ins_favour_no_symbol_under_a_cap_on_them_all(rule, by_averages, by_buying):
    agent = hybrid(rulebook=Rulebook(rule))
    keys = {"data": rising(8), "start": "2020-03", "fractional": True}
    found = evaluate(keys, agents=[agent], model=answering(orders=[]))
    for name, total in ("sma_cross", by_averages), ("always_buy", by_buying):
        assert spent(stored(found, f"{name} (gated)")) == pytest.approx([total / 8] * 8, rel=0.01)


@pytest.mark.parametrize(
    "own", [{}, {"every": 7}, {"every": "signal", "set": {"triggers": [{"cross": {"fast": 3}}]}}]
)
def test_controls_decide_on_the_agents_days(own):
    agents = [{"agent": "llm", **own}]
    found = evaluate(BASE, agents=agents, model=scripted(), controls=["breakout", "rebalance"])
    days = stored(found, "llm / scripted:cross").decisions["time"].tolist()
    assert 2 < len(days) < 20
    for name in ("sma_cross", "always_buy", "breakout"):
        assert stored(found, name).decisions["time"].tolist() == days
    assert found["rebalance"].every == "month"


@dataclass
class crossing:
    def signals(self, prices):
        rose = np.diff(prices.close, prepend=prices.close[0])
        return Signals(rose > 0, rose < 0, weight=0.5)


def test_a_weekly_control_acts_on_a_crossing_between_its_decisions():
    # It steps up on a Wednesday, and down on the Wednesday two weeks later.
    closes = pd.Series([10.0] * 7 + [11] * 10 + [10] * 8, pd.bdate_range("2024-01-01", periods=25))
    keys = {"data": {"X": closes}, "agents": ["llm"], "controls": [crossing()], "fill": "close"}
    found = evaluate(keys, model=scripted("idle"))
    days = stored(found, "llm / scripted:idle").decisions["time"]
    after = [days[days > step].min() for step in ("2024-01-10", "2024-01-24")]
    assert stored(found, "crossing").fills["time"].tolist() == after


@pytest.mark.parametrize("design", ["hybrid", "llm", "debate"])
def test_a_model_that_only_does_what_a_stand_in_does_is_found_out(design):
    found = evaluate(BASE, agents=[design], models=[scripted("cross"), scripted("bull")])
    gated = "" if design == "llm" else " (gated)"
    for script, rule in ("cross", "sma_cross"), ("bull", "always_buy"):
        row, stand_in = found[f"{design} / scripted:{script}"], found[rule + gated]
        assert (row.stand_in, row.stand_in_agreement) == (stand_in.name, 1)
        assert row.verdict != "better"
        assert any(f"{row.name} agrees with the stand-in {rule}" in each for each in found.notes)
        # With no gate to cut it, always_buy buys twice what this script does.
        if gated or script == "cross":
            assert row.total_return == stand_in.total_return


def test_one_run_of_a_stand_in_serves_all_and_is_no_model():
    with Server(served) as server:
        own = hybrid(analyst=Analyst(model=server.model("openai:a")), memory=None)
        agents = [{"agent": own, "name": "own"}, "hybrid"]
        found = evaluate(BASE, agents=agents, model=scripted(), repeats=2, limit=3)
        assert len(server.requests) == 2 * 3
    controls = [each.name for each in found.runs if each.role == "control"]
    assert controls == ["buy_and_hold", "sma_cross (gated)", "always_buy (gated)"]
    row, alone = found["always_buy (gated)"], stored(found, "always_buy (gated)")
    assert (row.model, row.scripted, row.cost_usd, row.masking) == (None, False, 0, "masked")
    assert (alone.record.agent, alone.record.model) == ("always_buy (stand-in)", None)
    assert alone.model_calls.empty
    assert "always_buy" not in found.to_markdown().partition("## Models")[2].partition("##")[0]
    assert replay(alone).metrics == alone.metrics


def test_a_tuner_that_changes_nothing_is_its_strategy_left_alone():
    models = {"still": {}, "busy": [{"depth": 0.01}, {"depth": 0.02}] * 9}
    scripts = [
        ScriptedModel([{"parameters": each} for each in said or [{}]], name=name)
        for name, said in models.items()
    ]
    found = evaluate(BASE, agents=[{"tuner": {"memory": False}}], models=scripts)
    still, busy = found["tuner / scripted:still"], found["tuner / scripted:busy"]
    assert (still.stand_in, still.stand_in_agreement) == ("dip (gated)", 1)
    assert still.total_return == found["dip (gated)"].total_return != 0
    assert (still.hold_rate, busy.hold_rate) == (1, 0)


def test_a_commander_faces_each_strategy_and_a_switch_by_the_trend():
    def by_trend(request):
        up = "Trend: up" in request.messages[-1]["content"]
        return {"strategy": "breakout" if up else "cash", "lessons": []}

    found = evaluate(BASE, start="2012-01", agents=["commander"], model=ScriptedModel(by_trend))
    row = found["commander / scripted"]
    assert (row.stand_in, row.stand_in_agreement) == ("trend_switch (gated)", 1)
    assert row.total_return == found["trend_switch (gated)"].total_return
    assert row.total_return != found["breakout (gated)"].total_return


def test_a_stand_in_passes_through_the_nodes_of_your_own_graph():
    def shrink(state):
        for order in state["proposal"].orders:
            order.weight = order.weight and 0.1
        return {}

    with Server(served) as server:
        graph = nodes.builder().add_node(shrink).set_entry_point("analyst")
        nodes.add_analyst(graph, Analyst(model=server.model()), "shrink")
        found = evaluate(BASE, agents=[graph.compile()], model=scripted(), limit=3)
        assert len(server.requests) == 3
    assert spent(stored(found, "always_buy (gated)")) == pytest.approx([10_000], rel=0.07)
    assert not any("skip the graph" in each for each in found.notes)


def test_a_graph_with_its_own_questions_gets_stand_ins_behind_its_gate_and_a_note():
    def trader(state, runtime):
        view = runtime.context.view
        try:
            up = runtime.context.model.invoke(f"{briefing(view)} UP or DOWN?").text == "UP"
        except Exception:
            up = False
        return {"proposal": Proposal([view.asset.buy(weight=1)] if up else [])}

    graph = StateGraph(TradingState).add_node(trader).set_entry_point("trader").compile()
    found = evaluate(BASE, agents=[graph], model=ScriptedModel("UP"))
    assert found.passed
    assert found["graph / scripted"].total_return == found["always_buy (gated)"].total_return != 0
    assert any("skip the graph" in each for each in found.notes)
    by_hand = compare(run(graph, sample(), model=ScriptedModel("UP"), **SPAN))
    assert (by_hand.rows, by_hand.notes) == (found.rows, found.notes)
    reopened = compare(found.runs[0].run_id)
    assert reopened["always_buy (gated)"] == found["always_buy (gated)"]
    assert "not stored" in reopened.notes[0]


def test_a_node_that_fails_on_a_stand_ins_answer_does_not_fail_the_suite():
    def check(state):
        float(state["proposal"].reasoning)
        return {}

    graph = nodes.builder().add_node(check).set_entry_point("analyst")
    nodes.add_analyst(graph, Analyst(), "check")
    model = answering(reasoning="0.5", orders=[])
    found = evaluate(BASE, agents=[graph.compile()], model=model, limit=3)
    assert found.passed
    assert found["always_buy (gated)"].exposure > 0.4
    assert any("skip the graph" in each for each in found.notes)


def test_a_design_of_your_own_keeps_its_graph_and_its_models_stay_unasked():
    @part
    class mine(debate):
        pass

    with Server(served) as server:
        analyst = Analyst(model=server.model(), sees_account=False)
        agent = mine(analyst=analyst, memory=None)
        controls = stand_ins(plan(agent, sample(), model=scripted(), **SPAN))
        own, built_in = (
            execute(each[0].plan)
            for each in (controls, stand_ins(plan("hybrid", sample(), **SPAN)))
        )
        assert server.seen == []
    assert {"bull", "bear", "trader"} < set(own.steps["node"])
    assert own.metrics == built_in.metrics
    assert own.metrics.trades > 0


def test_a_stand_in_scores_the_symbols_when_it_is_asked_to():
    schema = {"title": "proposal", "properties": {"orders": {}, "scores": {}}}
    said = []

    def agent(view):
        said.append(json.loads(reply("sma_cross", Request([], schema), view, Rulebook()).text))

    days = pd.bdate_range("2020-01-01", periods=30)
    closes = {"UP": [10.0] * 20 + [13.0] * 10, "FLAT": [10.0] * 30}
    backtest(agent, load({name: pd.Series(each, days) for name, each in closes.items()}))
    assert said[0]["scores"] == {"UP": 0, "FLAT": 0}
    assert said[-1]["scores"] == pytest.approx({"UP": 100 * (13 / 11 - 1), "FLAT": 0})


@pytest.mark.parametrize("design", ["llm", "commander"])
def test_compare_has_the_controls_of_a_suite(design):
    model = scripted() if design == "llm" else answering(strategy="grid")
    suite = evaluate(BASE, agents=[{"agent": design, "every": 7}], model=model)
    assert compare(suite.runs[0].run_id).rows == suite.rows


def test_holds_are_counted_and_an_error_is_none():
    said = ["HOLD"] * 19 + ["BUY(10)"]
    keys = BASE | {"agents": ["llm"], "every": "day", "limit": 20}
    models = [ScriptedModel(said, name="calm"), ScriptedModel(["?", "?", "HOLD"], name="glitch")]
    found = evaluate(keys, models=[*models, scripted("bull")])
    rates = [found[f"llm / scripted:{name}"].hold_rate for name in ("calm", "glitch", "bull")]
    assert rates == [0.95, 0.95, 0]
    assert sum("nearly always holds" in each for each in found.notes) == 2


def test_agreement_leaves_out_the_symbols_that_neither_run_held():
    def holding(*symbols):
        def agent(view):
            return [view[each].buy(weight=0.1) for each in symbols if view.bar >= 5]

        return agent

    keys = {"data": rising(40), "start": "2020-02-26", "fill": "close"}
    found = evaluate(keys, agents=[{"agent": holding("S00", "S01"), "twin": holding("S00", "S02")}])
    # Five decisions with both in cash, and five with one symbol in common out of three.
    assert found["agent"].twin_agreement == pytest.approx((5 + 5 / 3) / 10)


def test_the_demo_judges_its_model_as_a_suite_would():
    runs = demo(model=scripted())
    names = [each.record.agent for each in runs]
    assert names == ["hybrid", "sma_cross (stand-in)", "buy_and_hold"]
    settings = json.loads(runs[0].record.agent_settings)
    keys = {"sample": "AAPL", "start": 2012, "end": 2012, "model": scripted()}
    suite = evaluate(keys, agents=[{"agent": "hybrid", "every": 15, "set": settings}])
    assert runs.evaluation.rows == suite.rows
    assert runs[1].metrics.sharpe == pytest.approx(suite["sma_cross (gated)"].sharpe)
