import pytest

from support.kit import answer, calls
from support.pundits import pundit
from tradetrial import evals
from tradetrial.agents import Analyst, Rulebook, ScriptedModel, Speaker, part, rules
from tradetrial.agents.models import Models
from tradetrial.agents.trace import Trace
from tradetrial.evals.runs.journal import FileJournal
from tradetrial.graphs import commander, debate, hybrid, llm, nodes, tuner
from tradetrial.graphs.design import Design
from tradetrial.graphs.runtime.prepare import prepare
from tradetrial.sim import Settings, Simulation, sample

AGENTS = {
    "hybrid": hybrid(revisions=1, rulebook=Rulebook.default(rules.IndicatorVeto("RSI", above=70))),
    "no tools": llm(analyst=Analyst(tools=[])),
    "independent": llm(analyst=Analyst(sees_account=False)),
    "tuner": tuner(),
    "commander": commander(),
    "debate": debate(),
}


def script(request):
    size = len(request.messages[1]["content"])
    if request.tools and len(request.messages) == 2 and size % 2:
        return calls("rsi")
    strategy = "dip" if request.schema["title"] == "tuning" else "grid"
    said = answer(weight=1) | {"lessons": ["Wait."], "report": "Fine.", "strategy": strategy}
    return said if size % 5 else "Eh?"


@pytest.mark.parametrize("name", AGENTS)
def test_a_replay_and_a_resumed_run_visit_the_nodes_that_the_live_run_visited(name, tmp_path):
    def play(store, offline=False, limit=12):
        trace, journal = Trace(), FileJournal(tmp_path / store, "run")
        models = Models(ScriptedModel(script), trace=trace, journal=journal, offline=offline)
        simulation = Simulation(sample(), Settings.of(start="2012", limit=limit))
        result = prepare(AGENTS[name], models=models, trace=trace).run(simulation)
        steps = [(row.decision_id, row.step, row.node) for row in trace.steps]
        return steps, trace.tool_calls, trace.rulings, trace.memories, result.decisions.to_csv()

    live = play("whole")
    assert play("whole", offline=True) == live
    play("part", limit=6)
    assert play("part") == live


@part
class advised(Design):
    """Two nodes add to `notes`, which has a reducer. One of them takes no runtime."""

    @property
    def graph(self):
        graph = nodes.builder().add_node("technical", nodes.speaker("technical", Speaker()))
        graph.add_node("remark", lambda state: {"notes": ["Mind the gap."]})
        nodes.add_recall(graph, self.memory, "technical")
        graph.add_edge("technical", "remark").add_edge("remark", "analyst")
        nodes.add_analyst(graph, self.analyst, "gate")
        nodes.add_gate(graph, "analyst", self.revisions, self.memory)
        return graph.compile()


@pytest.mark.parametrize("every", ["week", "signal"])
def test_a_design_of_your_own_is_run_again_and_replayed_for_free(every, tmp_path):
    model = pundit()
    options = {"start": "2012", "every": every, "limit": 4, "model": model, "store": tmp_path}
    first = evals.run(advised(), sample(), **options)
    asked = len(model.requests)
    last = first.model_calls.query("node == 'analyst'")["prompt"].iloc[-1]
    assert "Mind the gap." in last
    assert ("You are asked because" in last) == (every == "signal")

    again = evals.run(advised(), sample(), **options)
    assert (again.run_id, again.usage.calls, len(model.requests)) == (first.run_id, 0, asked)
    assert evals.replay(first, agent=advised()).fills.equals(first.fills)
