import pytest

from support.kit import answer, calls
from tradetrial.agents import Analyst, Rulebook, ScriptedModel, rules
from tradetrial.agents.models import Models
from tradetrial.agents.trace import Trace
from tradetrial.evals.runs.journal import FileJournal
from tradetrial.graphs import commander, debate, hybrid, llm, tuner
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
def test_a_replay_and_a_resumed_run_visit_the_nodes_that_langgraph_visited(name, tmp_path):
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
