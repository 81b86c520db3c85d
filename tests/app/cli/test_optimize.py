import json
import shlex

import pytest

from support.server import Server
from support.skill import PHRASE, TEMPLATE, answer
from tradetrial.app.cli.main import invoke
from tradetrial.sim.data import synthetic

FLAGS = "--agent llm --data prices.csv --every 5"
SEARCH = f"optimize {FLAGS} --set analyst.prompt=start.txt --rounds 1 --episodes 1"


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    market = synthetic(bars=160, edge=0.02)
    market.frame("SYN1").assign(signal=market.features["signal"][0]).to_csv("prices.csv")
    (tmp_path / "start.txt").write_text(TEMPLATE)
    with Server(lambda body: answer(body["messages"], [f"{PHRASE} [/bold]\x1b[2J"])) as server:
        yield lambda command: (invoke(shlex.split(command) + server.flags()), *capsys.readouterr())


def test_the_command_writes_a_prompt_file_that_run_takes(shell):
    status, shown, _ = shell(f"{SEARCH} --out best.txt")
    assert status == 0
    assert "--set analyst.prompt=best.txt" in shown
    assert "\x1b" not in shown
    found = json.loads(shell(f"{SEARCH} --json")[1])
    assert found["prompt"].startswith(PHRASE)
    assert found["sentence"] in shown
    start = found["periods"]["test"]["start"]
    ran = json.loads(shell(f"run {FLAGS} --set analyst.prompt=best.txt --start {start} --json")[1])
    assert (ran["sharpe"], ran["model_calls"]) == (found["test_sharpe"]["winner"], 0)


def test_a_spent_budget_is_one_line_and_a_failing_status(shell):
    status, shown, errors = shell(f"{SEARCH} --price 1,1 --max-cost 0")
    assert (status, shown) == (1, "")
    assert errors.startswith("Interrupted: The budget of $0 cannot cover")
    assert errors.count("\n") == 1


def test_the_best_prompt_replaces_only_what_a_search_wrote(shell, tmp_path):
    status, _, errors = shell(f"{SEARCH} --out start.txt")
    assert (status, (tmp_path / "start.txt").read_text()) == (1, TEMPLATE)
    assert "start.txt exists" in errors
    assert [shell(f"{SEARCH} --out best.txt")[0] for _ in range(2)] == [0, 0]
