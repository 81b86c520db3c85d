"""A LangChain model that an agent calls by itself is stopped, wherever the call is made."""

import asyncio
import contextlib
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest
from langchain_core.language_models import FakeListChatModel, FakeListLLM

from support.asking import HOLD as CHOICE
from support.asking import ask
from support.kit import HOLD, calls, trial
from tradetrial import evals
from tradetrial.agents import Analyst, Rulebook, ScriptedModel, buy_and_hold, rules
from tradetrial.agents.models import Models, guard
from tradetrial.graphs import hybrid, tuner
from tradetrial.sim import Signals, sample
from tradetrial.sim.errors import AgentError

REFUSAL = "The agent called FakeListChatModel directly"


def fake():
    return FakeListChatModel(responses=["Buy."])


def call(*_):
    fake().invoke("Decide.")


def quietly(*_):
    with contextlib.suppress(AgentError):
        call()


def in_a_thread(function):
    thread = threading.Thread(target=function)
    thread.start()
    thread.join()


def in_a_pool(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


@dataclass
class OnBar:
    period: int = 10

    def on_bar(self, view):
        call()

    def decide(self, view):
        return None


class Arrays:
    def __init__(self, period=1):
        self.period = period

    def signals(self, prices):
        call()
        return Signals(True)


def rule(order, view):
    quietly()
    return rules.PASS


def oracle(view):
    """What another model thinks."""
    call()


AGENTS = {
    "a function": lambda: trial(lambda view: call(), limit=2),
    "a function that swallows the error": lambda: trial(lambda view: quietly(), limit=2),
    "on_bar": lambda: trial(OnBar(), limit=2),
    "an array strategy": lambda: trial(Arrays(), limit=2),
    "a rule": lambda: trial(buy_and_hold(), rulebook=Rulebook(rule), limit=2),
    "a graph's halt": lambda: trial(hybrid(), rulebook=Rulebook(OnBar()), limit=2),
    "a trigger": lambda: trial(hybrid(triggers=[call]), every="signal", limit=2),
    "a tuner's strategy": lambda: trial(tuner(strategy=OnBar()), {"parameters": {}}, limit=2),
    "a tool": lambda: trial(
        hybrid(analyst=Analyst(tools=[oracle])), [calls("oracle"), HOLD], limit=2
    ),
    "a thread": lambda: trial(lambda view: in_a_thread(quietly), limit=2),
    "a pool": lambda: trial(lambda view: in_a_pool(call), limit=2),
    "a sweep": lambda: evals.sweep(Arrays, sample(), {"period": [1]}, start="2012", workers=1),
    "a trader": lambda: evals.market(traders=[lambda view: quietly(), {"rule": "noise"}], rounds=2),
    "the halt of a model's trader": lambda: evals.market(
        traders=[{"persona": "value", "count": 2, "rulebook": Rulebook(OnBar())}],
        rounds=2,
        model=ScriptedModel(HOLD),
    ),
}


@pytest.mark.parametrize("kind", AGENTS)
def test_a_direct_call_stops_the_run(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(AgentError, match=REFUSAL):
        AGENTS[kind]()


@pytest.mark.parametrize(
    "use",
    [
        lambda model: model.invoke("Decide."),
        lambda model: list(model.stream("Decide.")),
        lambda model: model.batch(["Decide.", "Decide again."]),
        lambda model: asyncio.run(model.ainvoke("Decide.")),
    ],
    ids=["invoke", "stream", "batch", "ainvoke"],
)
@pytest.mark.parametrize("kind", [FakeListChatModel, FakeListLLM])
def test_chat_and_completion_models_are_stopped_before_they_answer(kind, use):
    model = kind(responses=["a", "b", "c"])
    with pytest.raises(AgentError, match=kind.__name__), guard(), contextlib.suppress(Exception):
        use(model)
    assert model.i == 0


def test_the_runs_own_model_answers_under_nested_guards_and_in_their_threads():
    models = Models(FakeListChatModel(responses=[CHOICE]))
    with guard(), guard():
        assert ask(models).text == in_a_pool(lambda: ask(models, 1)).text == CHOICE


def test_an_outer_guard_holds_after_an_inner_one_ends():
    go = threading.Event()

    def outlive_the_inner_guard():
        with guard():
            thread = threading.Thread(target=lambda: (go.wait(), quietly()))
            thread.start()
        go.set()
        thread.join()

    with pytest.raises(AgentError, match=REFUSAL), guard():
        outlive_the_inner_guard()


def test_a_pool_that_a_run_started_serves_others_freely():
    started, finish = threading.Event(), threading.Event()

    def run():
        with guard():
            shared.submit(int).result()
            started.set()
            finish.wait()

    with ThreadPoolExecutor(1) as shared, ThreadPoolExecutor(1) as runs:
        running = runs.submit(run)
        started.wait()
        try:
            assert shared.submit(fake().invoke, "Decide.").result().text == "Buy."
            assert fake().invoke("Decide.").text == "Buy."
        finally:
            finish.set()
        running.result()


def test_a_thread_is_free_once_its_run_has_ended():
    go, said = threading.Event(), []
    with guard():
        thread = threading.Thread(target=lambda: (go.wait(), said.append(fake().invoke("?").text)))
        thread.start()
    go.set()
    thread.join()
    assert said == ["Buy."]


FIRST_IMPORT = """
import sys
from concurrent.futures import ThreadPoolExecutor
from tradetrial import evals
from tradetrial.sim import AgentError, sample

def agent(view):
    assert "langchain_core" not in sys.modules
    from langchain_core.language_models import FakeListChatModel
    print(FakeListChatModel(responses=["The model answered."]).invoke("Decide.").text)

def threaded(view):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(agent, view)

try:
    {}
except AgentError as error:
    print(error)
"""


@pytest.mark.parametrize(
    "statement",
    [
        'evals.run(agent, sample(), start="2012", limit=1)',
        'evals.run(threaded, sample(), start="2012", limit=1)',
        'evals.market(traders=[agent, {"rule": "noise"}], rounds=2)',
    ],
)
def test_a_model_that_is_first_imported_during_the_run_is_stopped(statement, tmp_path):
    command = [sys.executable, "-c", FIRST_IMPORT.format(statement)]
    printed = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert REFUSAL in printed
    assert "The model answered." not in printed
