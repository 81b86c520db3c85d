"""In a real Jupyter kernel, an edited cell gives a new run, and an unedited one the same run."""

from jupyter_client.manager import run_kernel

SET_UP = """
from langgraph.graph import START, StateGraph
from tradetrial.agents import Analyst, Rulebook
from tradetrial.agents.models import ScriptedModel
from tradetrial.agents.rules import PASS, tune
from tradetrial.evals import run
from tradetrial.graphs import TradingState, hybrid
from tradetrial.sim import Proposal, ProposedOrder, sample
from tradetrial.tools import tool

def report(agent, **options):
    order = {"symbol": "ASSET_1", "action": "buy", "weight": 0.5}
    model = ScriptedModel({"reasoning": "Up.", "confidence": 1, "orders": [order]})
    done = run(agent, sample(), start="2012", limit=2, model=model, **options)
    print(done.run_id, done.status, done.orders["weight"].iloc[0])
"""

CELLS = {
    "tool": """
@tool
def mood(view):
    "The market's mood."
    return EDIT
report(hybrid(analyst=Analyst(tools=[mood])))
""",
    "rule": """
def cap(order, view):
    return PASS if order.weight <= EDIT else tune(weight=EDIT, reason="Too much.")
report(hybrid(rulebook=Rulebook(cap)))
""",
    "graph": """
SIZE = EDIT
def buy(state):
    return {"proposal": Proposal([ProposedOrder("ASSET_1", "buy", weight=SIZE)])}
report(StateGraph(TradingState).add_node(buy).add_edge(START, "buy").compile())
""",
}


def test_editing_a_tool_a_rule_or_a_graph_in_a_cell_gives_a_new_run(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    with run_kernel(cwd=str(tmp_path)) as kernel:

        def execute(cell):
            printed = []
            reply = kernel.execute_interactive(cell, output_hook=printed.append, timeout=180)
            assert reply["content"]["status"] == "ok", reply["content"]["evalue"]
            streams = [each["content"] for each in printed if each["msg_type"] == "stream"]
            return "".join(each["text"] for each in streams if each["name"] == "stdout").split()

        execute(SET_UP)
        for kind, cell in CELLS.items():
            first, edited, back = (execute(cell.replace("EDIT", n)) for n in ("0.1", "0.2", "0.1"))
            assert first == back
            assert first[0] != edited[0]
            if kind != "tool":
                assert (first[1:], edited[1:]) == (["ok", "0.1"], ["ok", "0.2"])
