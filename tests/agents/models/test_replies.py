import itertools
import json
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.asking import HOLD, REQUEST, after, ask, in_turn
from support.server import Raw, Server, completion, error, tool_call
from tradetrial.agents.models import ModelError, Models
from tradetrial.agents.models.adaptation import read_reply
from tradetrial.agents.models.backends.completions import read_completion
from tradetrial.agents.models.capabilities import Capabilities
from tradetrial.agents.models.errors import Fault
from tradetrial.agents.models.journal import clipped
from tradetrial.evals.runs.journal import FileJournal


def reply_to(answer, **settings):
    with Server(answer) as server:
        models = Models(server.model(**settings))
        return ask(models), models.trace.model_calls[-1]


def test_the_trace_keeps_what_was_sent_and_who_answered():
    with Server(HOLD) as server:
        models = Models(server.model(max_tokens=99, reasoning_effort="low", seed=5))
        ask(models)
    row = models.trace.model_calls[-1]
    sent = {"model": "scripted", "messages": json.loads(row.prompt), **json.loads(row.settings)}
    assert server.requests == [sent]
    assert (sent["max_tokens"], sent["reasoning_effort"], sent["seed"]) == (99, "low", 5)
    assert (row.model_version, row.input_tokens, row.output_tokens) == ("scripted-1", 1000, 100)


@pytest.mark.parametrize(
    "answer",
    [
        completion(HOLD, reasoning_content="Hmm."),
        completion(HOLD, reasoning="Hmm."),
        completion(f"<think>\nHmm.\n</think>\n\n{HOLD}"),
        completion(f"Hmm.</think>{HOLD}"),
        completion(
            [
                {"type": "thinking", "thinking": [{"type": "text", "text": "Hmm."}]},
                {"type": "text", "text": HOLD},
            ]
        ),
    ],
)
def test_reasoning_is_kept_apart_from_the_answer(answer):
    reply, row = reply_to(answer)
    assert (reply.text, reply.reasoning, row.reasoning) == (HOLD, "Hmm.", "Hmm.")


def test_reasoning_and_signatures_go_back_with_a_tool_call():
    first = tool_call("rsi", {"period": 7}, reasoning_content="Hmm.", reasoning_details=[{"a": 1}])
    signature = {"google": {"thought_signature": "abc"}}
    first.body["choices"][0]["message"]["tool_calls"][0]["extra_content"] = signature
    with Server(in_turn(first, HOLD)) as server:
        models = Models(server.model())
        ask(models, request=after(ask(models)), attempt=1)
    repeated = server.requests[1]["messages"][2]
    assert (repeated["reasoning_content"], repeated["reasoning_details"]) == ("Hmm.", [{"a": 1}])
    assert repeated["tool_calls"][0]["extra_content"] == signature


def test_broken_arguments_reach_the_caller_but_are_not_sent_back():
    reply, _ = reply_to(tool_call("rsi", '{"period": '))
    assert reply.tool_calls[0].arguments == '{"period": '
    assert reply.message()["tool_calls"][0]["function"]["arguments"] == "{}"


@pytest.mark.parametrize(
    "answer",
    [
        completion(refusal="I cannot give financial advice."),
        completion("", finish_reason="content_filter"),
        error(400, "The prompt triggered the content management policy"),
    ],
)
def test_a_refusal_is_a_reply(answer):
    reply, row = reply_to(answer)
    assert reply.text == ""
    assert reply.refusal
    assert row.reply == reply.refusal


def test_a_reply_of_reasoning_alone_is_a_reply_and_can_be_repeated():
    reply, _ = reply_to(completion(None, reasoning_content="Hmm."))
    assert (reply.text, reply.refusal) == ("", None)
    assert reply.message()["content"]


def test_a_long_reply_is_cut_for_the_store_and_more_so_for_the_next_prompt(tmp_path):
    with Server("word " * 400_000) as server:
        journal = FileJournal(tmp_path, "run")
        reply = ask(Models(server.model(), journal=journal))
    assert reply.text.endswith("[cut from 2,000,000 characters]")
    assert journal.path.stat().st_size < 60_000
    assert len(reply.message()["content"]) == 8000


def test_an_endless_reply_is_dropped_within_bounded_memory():
    with Server(in_turn(HOLD, Raw(itertools.repeat(b"x" * 65_536)))) as server:
        models = Models(server.model())
        ask(models)
        tracemalloc.start()
        reply = ask(models, 1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert "was dropped" in reply.refusal
    assert peak < 12_000_000


def test_a_reply_cut_by_the_servers_context_is_asked_again_once_that_is_longer(tmp_path):
    cut = completion('{"action": "bu', finish_reason="length")
    with Server(in_turn(cut, cut, HOLD)) as server:
        with pytest.raises(ModelError, match="lengthen the context"):
            ask(Models(server.model(), journal=FileJournal(tmp_path, "run")))
        resumed = Models(server.model(), journal=FileJournal(tmp_path, "run"))
        assert ask(resumed).text == HOLD
    assert resumed.usage.output_tokens == 400


def test_rambling_up_to_the_default_limit_is_the_models_doing():
    reply, row = reply_to(completion("so " * 8192, finish_reason="length"))
    assert reply.text.startswith("so so")
    assert row.finish_reason == "length"


@pytest.mark.parametrize(
    "message",
    [
        "This model's maximum context length is 8192 tokens.",
        "request (12074 tokens) exceeds the available context size (2048 tokens)",
        "prompt is too long: 210000 tokens > 200000 maximum",
        "The input token count (1200000) exceeds the maximum number of tokens allowed",
    ],
)
def test_a_prompt_that_does_not_fit_stops_the_run_with_the_remedy(message):
    with pytest.raises(ModelError, match=r"does not fit the context.*longer context"):
        reply_to(error(400, message))


junk = st.recursive(
    st.none() | st.integers() | st.text(st.characters(), max_size=4) | st.just("\ud83d"),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["type", "text", "function", "name", "id"]), inner)
    ),
    max_leaves=5,
)


@given(
    message=st.dictionaries(
        st.sampled_from(["content", "tool_calls", "refusal", "reasoning"]), junk
    ),
    usage=st.dictionaries(st.sampled_from(["prompt_tokens", "completion_tokens", "cost"]), junk),
    reason=junk,
)
def test_any_body_is_an_outage_or_a_reply_that_can_be_stored(message, usage, reason):
    body = {"choices": [{"message": message, "finish_reason": reason}], "usage": usage}
    try:
        entry = clipped(read_completion(body))
    except Fault:
        return
    reply = read_reply(entry, REQUEST, Capabilities())
    assert json.dumps([reply.message(), reply.reasoning], ensure_ascii=False).encode()
