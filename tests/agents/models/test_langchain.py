import itertools
from typing import Literal

import pytest
from langchain_core.callbacks import UsageMetadataCallbackHandler
from langchain_core.exceptions import OutputParserException
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import HumanMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from pydantic import BaseModel

from support.asking import HOLD, after, ask, caller, in_turn
from support.server import Server, error, tool_call
from tradetrial.agents.models import (
    ModelError,
    Models,
    ScriptedModel,
    guard,
    identify,
    models_from_json,
)
from tradetrial.evals.runs.journal import FileJournal
from tradetrial.sim.errors import AgentError


class Choice(BaseModel):
    action: Literal["buy", "hold"]


@tool
def rsi(period: int) -> str:
    """The relative strength index."""
    return f"RSI({period}) is 31"


def chat_of(models):
    attempts = itertools.count()
    return models.role("mine").chat(lambda: caller(node="mine", attempt=next(attempts)))


def users_model(server, **settings):
    settings = {"api_key": "marker-key-123", "model": "gpt-5-mini", "max_retries": 0} | settings
    return ChatOpenAI(base_url=server.url, **settings)


def test_any_chat_model_answers_through_tools_and_is_journalled(tmp_path):
    replies = in_turn(error(500), tool_call("rsi", {"period": 7}), tool_call("Choice", HOLD))
    with Server(replies) as server:
        for _ in range(2):
            models = Models(users_model(server), journal=FileJournal(tmp_path, "run"))
            with guard():
                assert ask(models, request=after(ask(models)), attempt=1).text == HOLD
    assert len(server.requests) == 3
    assert models.usage.cost_usd == pytest.approx(3 * 0.00045)
    assert "marker" not in str(models.to_json())


def test_a_chat_models_identity_follows_its_settings_and_not_its_key():
    with Server(HOLD) as server:
        base = identify(users_model(server))
        assert identify(users_model(server, api_key="other", timeout=3)) == base
        assert identify(users_model(server, top_p=0.5)) != base
    assert identify(FakeListChatModel(responses=["a"])) != identify(
        FakeListChatModel(responses=["b"])
    )


def test_a_chat_models_errors_get_one_line_without_its_key():
    with Server(error(400, "No: marker-key-123")) as server, pytest.raises(ModelError) as raised:
        ask(Models(users_model(server)))
    assert "No: [key]" in str(raised.value)


def test_a_chat_model_without_tools_needs_no_probe_and_replays_without_the_object(tmp_path):
    models = Models(FakeListChatModel(responses=[HOLD, "b"]), journal=FileJournal(tmp_path, "run"))
    assert ask(models).text == HOLD
    again = Models(models_from_json(models.to_json())[0], journal=FileJournal(tmp_path, "run"))
    assert ask(again).text == HOLD
    with pytest.raises(ModelError, match="Pass it again"):
        ask(again, 1)


def test_callbacks_around_a_run_see_its_live_calls():
    counter = UsageMetadataCallbackHandler()
    with Server(HOLD) as server:
        RunnableLambda(ask).invoke(Models(server.model()), {"callbacks": [counter]})
    assert counter.usage_metadata["scripted-1"]["input_tokens"] == 2000


def test_a_users_node_can_loop_over_tools_with_the_runs_model():
    first = tool_call("rsi", {"period": 7}, reasoning_content="Hmm.")
    with Server(in_turn(first, "Buy.")) as server, guard():
        models = Models(server.model())
        model = chat_of(models).bind_tools([rsi])
        called = model.invoke("Decide.")
        answer = model.invoke([HumanMessage("Decide."), called, rsi.invoke(called.tool_calls[0])])
    assert answer.content == "Buy."
    _, repeated, result = server.requests[1]["messages"]
    assert (repeated["reasoning_content"], result["content"]) == ("Hmm.", "RSI(7) is 31")
    assert [row.node for row in models.trace.model_calls] == ["probe", "mine", "mine"]


def test_structured_output_takes_fences_and_never_completes_a_cut_reply():
    script = ScriptedModel([f"```json\n{HOLD}\n```", '{"action": "buy"'])
    model = chat_of(Models(script)).with_structured_output(Choice)
    assert model.invoke("Decide.") == Choice(action="hold")
    with pytest.raises(OutputParserException):
        model.invoke("Decide.")
    assert script.requests[0].schema["title"] == "Choice"


def test_a_setting_that_would_be_ignored_is_refused():
    with pytest.raises(AgentError, match="temperature"):
        chat_of(Models(ScriptedModel("a"))).bind(temperature=1).invoke("Decide.")


def test_a_call_around_the_journal_stops_before_it_is_made(caplog):
    with Server(HOLD) as server:
        node = RunnableLambda(lambda _: users_model(server).invoke("Decide."))
        with pytest.raises(AgentError, match=r"ChatOpenAI.*runtime\.context\.model"), guard():
            node.invoke(None)
        assert server.seen == []
        assert caplog.text == ""
        assert node.invoke(None).content == HOLD
