import numpy as np
import pytest

from support.asking import REQUEST, ask
from tradetrial.agents.models import Models, Reply, ScriptedModel, ToolCall, identify
from tradetrial.evals.runs.journal import FileJournal


def test_a_list_is_read_in_order_by_each_run_and_its_last_reply_repeats():
    call = ToolCall("1", "rsi", "{}")
    script = ScriptedModel([Reply(tool_calls=[call]), "HOLD", {"action": "buy"}])
    for _ in range(2):
        models = Models(script)
        replies = [ask(models, day) for day in range(4)]
        assert replies[0].tool_calls == (call,)
        assert [each.text for each in replies[1:]] == ["HOLD", *['{"action": "buy"}'] * 2]


def test_a_resumed_list_goes_on_where_it_stopped(tmp_path):
    script = ScriptedModel(["a", "b", "c"])
    ask(Models(script, journal=FileJournal(tmp_path, "run")))
    models = Models(script, journal=FileJournal(tmp_path, "run"))
    assert [ask(models, day).text for day in range(3)] == ["a", "b", "c"]
    assert len(script.requests) == 3


def test_a_function_gets_the_request_as_it_was_made_and_no_probe():
    script = ScriptedModel(lambda request: request.messages[-1]["content"])
    assert ask(Models(script)).text == "Decide."
    assert script.requests == [REQUEST]


def test_a_script_is_labelled_as_one_and_costs_nothing():
    models = Models(ScriptedModel("HOLD", name="gpt-5"))
    ask(models)
    (row,) = models.trace.model_calls
    assert (row.model, row.model_version, row.cost_usd) == ("scripted:gpt-5", "scripted:gpt-5", 0)


def saying(word):
    return ScriptedModel(lambda request: word)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (ScriptedModel("a"), ScriptedModel("b")),
        (ScriptedModel(lambda request: "a"), ScriptedModel(lambda request: "b")),
        (saying("a"), saying("b")),
        (saying(np.arange(5_000)), saying(np.where(np.arange(5_000) == 99, 0, np.arange(5_000)))),
        (ScriptedModel({"a": 1, "b": 2}), ScriptedModel({"b": 2, "a": 1})),
    ],
)
def test_different_scripts_never_share_replies(one, other):
    assert identify(one) != identify(other)


def test_the_same_script_is_the_same_model():
    class Pundit:
        def __call__(self, request):
            return "a"

    assert identify(saying("a")) == identify(saying("a"))
    one, other = Pundit(), Pundit()
    assert identify(ScriptedModel(one)) == identify(ScriptedModel(other))


def test_a_script_that_counts_its_calls_stays_the_same_model():
    calls = []
    script = ScriptedModel(lambda request: calls.append(request) or "a")
    before = identify(script)
    ask(Models(script))
    assert calls
    assert identify(script) == before
