import json
import shlex
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from support.server import Server
from tradetrial import evals
from tradetrial.app.cli.main import invoke
from tradetrial.app.viewer.routes import create_app
from tradetrial.sim import sample

BARS = sample().frame("AAPL")["2011-10":"2012-03"]
ALL_IN = {
    "reasoning": "All in.",
    "confidence": 1.0,
    "orders": [{"symbol": "ASSET_1", "action": "buy", "weight": 1.0}],
}
MINE = """
from tradetrial.sim import load

market = load("AAPL.csv", features={"x": lambda bars: bars["close"].shift(-1)})

def agent(view):
    return view.asset.buy(weight=0.5) if view.asset.feature("x") > view.asset.price else None
"""


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    BARS[:"2012-01-20"].to_csv("AAPL.csv")

    def call(command, status=0):
        assert invoke(shlex.split(command)) == status
        out = capsys.readouterr().out
        return json.loads(out) if "--json" in command else out

    return call


def test_a_run_is_regated_forked_and_taken_forward_from_the_shell(shell):
    with Server(ALL_IN) as server:
        model = f"--model openai:test --base-url {server.model()['base_url']}"
        first = shell(f"run --agent llm --data AAPL.csv --start 2012 --name first {model} --json")
        asked = len(server.requests)
        regated = shell("regate first --rulebook default --json")
        assert (regated["parent"], regated["exact"]) == (first["run_id"], False)
        assert regated["rules"][2]["rule"] == "MaxWeight(0.5)"
        twin = shell("fork first --at 2012-01-09 --json")
        assert (twin["final_equity"], twin["model_calls"]) == (first["final_equity"], 0)
        assert shell("audit first --cuts 1 --json")["passed"]
        assert len(server.requests) == asked
        BARS[:"2012-01-23"].to_csv("AAPL.csv")
        printed = shell("forward first")
        assert "2012-01-23, with 1 new bar." in printed
        assert "buy AAPL, weight 100%" in printed
        again = shell("forward first --json")
        assert (again["run_id"], again["new_bars"]) == (first["run_id"], 0)
        assert [order["weight"] for order in again["orders"]] == [1.0]
        assert len(server.requests) == asked + 1


def test_a_leak_is_shown_with_its_source_and_exits_with_1(shell):
    Path("mine.py").write_text(MINE)
    shell("run --agent mine.py:agent --data mine.py:market --start 2012")
    printed = shell("audit --data mine.py:market --cuts 1", status=1)
    assert "From the feature x. Its value for AAPL on 2012-01-03 changes" in printed
    assert f"real future:    {BARS['close']['2012-01-04']}" in printed


def test_a_forks_page_links_to_its_parent_and_to_their_comparison(shell):
    parent = shell("run --agent sma_cross --data AAPL.csv --start 2012 --json")["run_id"]
    twin = shell("fork --at 2012-01-09 --decision sell --json")["run_id"]
    client = TestClient(create_app(Path("runs")), base_url="http://localhost")
    page = client.get(f"/runs/{twin}").text
    assert f'Forked on 2012-01-09 from <a href="/runs/{parent}"' in page
    assert f'href="/compare?a={parent}&amp;b={twin}"' in page
    assert "They part on 2012-01-09" in client.get(f"/compare?a={parent}&b={twin}").text


def test_a_run_whose_agent_file_has_moved_is_forked(shell):
    Path("old.py").write_text("def agent(view):\n    return view.asset.buy(shares=1)\n")
    first = shell("run --agent old.py:agent --data AAPL.csv --start 2012 --json")
    Path("old.py").rename("new.py")
    shell("fork --at 2012-01-09", 1)
    twin = shell("fork --at 2012-01-09 --original-agent new.py:agent --json")
    assert twin["final_equity"] == first["final_equity"]


def test_an_edit_of_the_agents_file_is_recorded_and_shown(shell):
    def write(shares, remark=""):
        code = f"def agent(view):\n    return view.asset.buy(shares={shares}){remark}\n"
        Path("edited.py").write_text(code)

    write(1)
    shell("run --agent edited.py:agent --data AAPL.csv --start 2012-01-19 --name paper")
    write(1, "  # No change.")
    BARS[:"2012-01-23"].to_csv("AAPL.csv")
    assert shell("forward paper --json")["changes"] == []
    write(20)
    BARS[:"2012-01-24"].to_csv("AAPL.csv")
    assert "From 2012-01-24, the agent's code" in shell("forward paper")
    assert list(evals.open_run("paper").orders["shares"]) == [1, 1, 1, 20]
    [unchecked] = shell("replay paper --json")["unchecked"]
    assert "decisions before 2012-01-24" in unchecked
    assert "the same fills" in unchecked
