"""Whole runs against a server that misbehaves: what is the model's doing, and what is not."""

import itertools
import json
import signal
import subprocess
import sys
import threading

import pytest

from support.server import CUT, Raw, Server, completion, error, tool_call
from tradetrial.agents import Analyst, Memory
from tradetrial.agents.models import ModelError, retries
from tradetrial.app.progress import describe
from tradetrial.evals import RunStopped, export, replay, run
from tradetrial.graphs import hybrid, llm
from tradetrial.sim.data import sample

SPAN = {"start": "2012-01-01", "end": "2012-03-31"}
DECISIONS = 13
BUY = {
    "reasoning": "It is rising.",
    "confidence": 0.6,
    "orders": [{"symbol": "ASSET_1", "action": "buy", "weight": 0.4, "stop_loss": 0.05}],
}


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(retries, "FIRST_WAIT", 0.001)


def is_decision(body):
    return "lessons" not in json.dumps(body.get("response_format"))


def sound(body):
    return BUY if is_decision(body) else {"lessons": ["Rises go on."]}


def at_first(fault, times):
    """Answer the first requests with `fault`, and the rest soundly."""
    count = itertools.count()

    def answer(body):
        if next(count) >= times:
            return sound(body)
        return fault(body) if callable(fault) else fault

    return answer


def trial(server, store, **settings):
    return run("hybrid", sample(), model=server.model(**settings), store=store, **SPAN)


@pytest.fixture(scope="module")
def sound_fills(tmp_path_factory):
    with Server(sound) as server:
        fills = trial(server, tmp_path_factory.mktemp("store")).fills
    assert len(fills) > 0
    return fills


@pytest.mark.parametrize(
    ("fault", "times"),
    [
        pytest.param(error(429, headers={"Retry-After": "0"}), 3, id="429"),
        pytest.param(error(500), 3, id="500"),
        pytest.param(CUT, 3, id="cut connection"),
        pytest.param("", 8, id="empty"),
        pytest.param(f"Here you are:\n```json\n{json.dumps(BUY)}\n```", 1, id="fenced"),
        pytest.param(json.dumps(BUY)[:-20], 1, id="truncated, then repaired"),
        pytest.param(tool_call("crystal_ball"), 1, id="unknown tool"),
        pytest.param(completion(BUY, usage=None), 1, id="no usage"),
    ],
)
def test_a_passing_fault_changes_nothing(tmp_path, sound_fills, fault, times):
    with Server(at_first(fault, times)) as server:
        result = trial(server, tmp_path)
    assert (result.status, result.metrics.errors) == ("ok", 0)
    assert result.fills.equals(sound_fills)


def test_a_stalled_call_is_given_up_and_made_again(tmp_path, sound_fills):
    with Server(at_first(lambda body: server.closing.wait(60) and "late", 1)) as server:
        assert trial(server, tmp_path, timeout=1).fills.equals(sound_fills)


@pytest.mark.parametrize(
    "fault",
    [
        pytest.param(json.dumps(BUY)[:-20], id="truncated"),
        pytest.param(completion(refusal="I cannot give financial advice."), id="refusal"),
        pytest.param("so " * 500_000, id="huge"),
        pytest.param(lambda body: Raw(itertools.repeat(b"x" * 65_536)), id="endless"),
    ],
)
def test_a_reply_that_stays_unusable_is_one_error_and_places_no_order(tmp_path, fault):
    with Server(at_first(fault, 2)) as server:
        result = trial(server, tmp_path)
    assert (result.status, result.metrics.errors) == ("ok", 1)
    assert result.decisions["status"].iloc[0] == "error"
    assert 0 not in set(result.orders["decision_id"].dropna())
    assert sum(path.stat().st_size for path in tmp_path.rglob("*.jsonl")) < 200_000


def test_endless_tool_calls_are_cut_off_and_fail_the_run(tmp_path):
    with Server(tool_call("rsi", {"symbol": "ASSET_1"})) as server:
        result = trial(server, tmp_path)
    assert (result.status, result.metrics.errors) == ("failed", DECISIONS)
    assert result.fills.empty
    assert len(server.requests) <= 6 * DECISIONS


@pytest.mark.parametrize(
    "fault", [error(429), error(500), CUT, ""], ids=["429", "500", "cut", "empty"]
)
def test_an_outage_interrupts_without_blame_and_the_same_call_resumes(tmp_path, sound_fills, fault):
    with Server(lambda body: fault if len(server.requests) > 5 else sound(body)) as server:
        stopped = trial(server, tmp_path)
        assert (stopped.status, stopped.metrics.errors) == ("interrupted", 0)
        answered, server.answer = server.requests[:5], sound
        resumed = trial(server, tmp_path)
    assert (resumed.status, resumed.run_id) == ("ok", stopped.run_id)
    assert resumed.fills.equals(sound_fills)
    assert [server.requests.count(body) for body in answered] == [1] * 5


def test_a_spent_budget_interrupts_and_a_higher_one_resumes(tmp_path, sound_fills):
    with Server(sound) as server:
        options = {"model": server.model("openai:gpt-5-mini"), "store": tmp_path, **SPAN}
        stopped = run("hybrid", sample(), max_cost=0.004, **options)
        assert stopped.status == "interrupted"
        assert 0.002 < stopped.usage.cost_usd <= 0.004
        resumed = run("hybrid", sample(), max_cost=1, **options)
    assert resumed.fills.equals(sound_fills)
    assert resumed.usage.cost_usd == pytest.approx(len(server.seen) * 0.00045)


@pytest.mark.parametrize(
    ("fault", "remedy"),
    [
        (completion('{"reasoning": "It is', finish_reason="length"), "--max-tokens"),
        (error(400, "This model's maximum context length is 512 tokens"), "longer context"),
    ],
)
def test_our_own_limits_stop_the_run_with_the_remedy(tmp_path, fault, remedy):
    with Server(fault) as server, pytest.raises(ModelError, match=remedy):
        trial(server, tmp_path)
    assert len(server.requests) <= 2


def test_a_marker_key_is_nowhere_in_the_store_or_the_output(tmp_path, monkeypatch):
    key = "sk-marker-0123456789"
    monkeypatch.setenv("MY_KEY", key)

    def echo(body):
        if len(server.requests) > 3:
            return error(402, f"No credit on {key}")
        return completion(BUY | {"reasoning": f"Your key is {key}"}, reasoning_content=key)

    with Server(echo) as server:
        span = ["--sample", "AAPL", "--start", SPAN["start"], "--end", SPAN["end"]]
        words = ["run", "--agent", "hybrid", *span, *server.flags(), "--api-key-env", "MY_KEY"]
        command = [sys.executable, "-m", "tradetrial.app", *words]
        ran = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=300)
    # Parquet is compressed, so the tables are also read out as text.
    export(tmp_path / "tables", format="csv", store=tmp_path / "runs")
    assert server.seen[0].headers["authorization"] == f"Bearer {key}"
    assert ran.returncode != 0
    files = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"Your key is [key]" in (tmp_path / "tables" / "model_calls.csv").read_bytes()
    assert b"sk-marker" not in files + ran.stdout + ran.stderr
    assert b"Traceback" not in ran.stderr
    assert b"langchain" not in ran.stderr


def test_the_credentials_in_the_url_of_a_parts_own_model_are_not_stored(tmp_path):
    with Server(sound) as server:
        url = server.url.replace("//", "//me:marker-password@") + "?key=marker-query"
        agent = hybrid(analyst=Analyst(model={"model": "openai:scripted", "base_url": url}))
        result = run(agent, sample(), store=tmp_path, limit=2, **SPAN)
    assert result.status == replay(result.run_id, store=tmp_path).status == "ok"
    assert not any(b"marker" in path.read_bytes() for path in tmp_path.rglob("*.json*"))


def test_a_ramble_is_not_sent_back_whole_to_overflow_the_context(tmp_path):
    def answer(body):
        if len(json.dumps(body["messages"])) > 10_000:
            return error(400, "This model's maximum context length is 4096 tokens")
        return BUY if len(server.requests) > 1 else "so " * 4_000

    with Server(answer) as server:
        result = run("hybrid", sample(), model=server.model(), store=tmp_path, limit=1, **SPAN)
    assert (result.status, result.metrics.fills) == ("ok", 1)


@pytest.mark.parametrize("by_part", [False, True])
def test_a_roles_bad_model_fails_before_any_decision_is_paid_for(tmp_path, by_part):
    with Server(sound) as server, Server(error(404), answer_probe=False) as other:
        agent = hybrid(memory=Memory(model=other.model())) if by_part else hybrid()
        roles = {} if by_part else {"reflection": other.model()}
        with pytest.raises(ModelError, match="was not found"):
            run(agent, sample(), model=server.model(), roles=roles, store=tmp_path, **SPAN)
    assert server.requests == []


def test_ctrl_c_does_not_wait_for_other_threads_to_retry(tmp_path):
    refused = threading.Event()

    def answer(body):
        if "Now: bar 0." in body["messages"][-1]["content"]:
            return refused.wait(60) and BUY
        refused.set()
        return error(500, headers={"Retry-After": "120"})

    def press(progress):
        if progress.done:
            raise KeyboardInterrupt

    agent = llm(analyst=Analyst(sees_account=False))
    with Server(answer) as server, pytest.raises(RunStopped):
        run(agent, sample(), model=server.model(retries=1), store=tmp_path, progress=press, **SPAN)
    assert len(server.requests) <= DECISIONS


def test_a_wait_is_explained_and_ctrl_c_ends_it_among_parallel_nodes(tmp_path):
    states, shown = [], []

    def press():
        while not (states and states[0].usage.fault):
            if server.closing.wait(0.01):
                return
        shown.append(describe(states[0], 1, 0))
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with Server(error(429, "Slow down", {"Retry-After": "60"})) as server:
        threading.Thread(target=press, daemon=True).start()
        options = {"model": server.model(retries=1), "store": tmp_path, **SPAN}
        with pytest.raises(RunStopped):
            run("debate", sample(), progress=states.append, **options)
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    assert len(server.requests) == 1
    assert shown == ["debate: 0/13 decisions, waiting to try again after: HTTP 429: Slow down"]
