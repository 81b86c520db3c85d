"""Each example runs, is short, and shows its own part in the trace."""

import json
from pathlib import Path

import pytest

from support.kit import answer, calls
from tradetrial.agents import ScriptedModel
from tradetrial.evals import run
from tradetrial.sim import sample

EXAMPLES = Path(__file__).parents[1] / "examples"

# For each file, a table of the trace, one of its columns, and a value that must be in it.
SHOWS = {
    "own_tool.py": ("tool_calls", "tool", "channel"),
    "own_rule.py": ("rulings", "reason", "the price is under its 200-bar average"),
    "own_graph.py": ("model_calls", "node", "sceptic"),
    "tool_node.py": ("tool_calls", "tool", "momentum"),
    "plain_function.py": ("decisions", "reasoning", "The leader is cash."),
    "tune_the_stop.py": ("rulings", "to_value", 0.04),
    "rulebook.yaml": ("rulings", "rule", "small_in_a_downtrend"),
}


def script(request):
    if request.tools and request.messages[-1]["role"] == "user":
        return calls(
            request.tools[-1].name,
            symbol="ASSET_1",
            **{"name": "ADX"} if request.tools[-1].name == "indicator" else {},
        )
    return answer(weight=0.4) | {"parameters": {"stop_loss": 0.05}}


@pytest.mark.parametrize("path", [EXAMPLES / name for name in SHOWS], ids=list(SHOWS))
def test_an_example_runs_and_shows_in_the_trace(path, tmp_path):
    agent, rulebook = (str(path), None) if path.suffix == ".py" else ("hybrid", path)
    model = ScriptedModel(script)
    done = run(
        agent, sample(), start="2012-12", limit=2, model=model, rulebook=rulebook, store=tmp_path
    )
    table, column, value = SHOWS[path.name]
    assert done.status == "ok"
    assert value in set(done.table(table)[column])
    assert not done.tool_calls["error"].any()


@pytest.mark.parametrize("name", ["own_tool.py", "own_rule.py", "own_graph.py"])
def test_a_new_tool_rule_or_graph_takes_under_twenty_lines(name):
    assert len((EXAMPLES / name).read_text().splitlines()) < 20


def test_the_tutorial_runs_from_its_first_cell_to_a_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for cell in json.loads((EXAMPLES / "tutorial.ipynb").read_text("utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert names["worst"].trades[0]["pnl"] == names["run"].trades["pnl"].min() < 0
    assert "not_in_a_fall" in (tmp_path / "report.html").read_text("utf-8")
