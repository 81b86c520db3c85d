"""The models and commands that wrote `evals/stores/format-1`, for tests that go on with it."""

import json
import zlib

import httpx2

from tradetrial.agents import ScriptedModel

MODEL = {
    "model": "openai:test-double",
    "base_url": "http://127.0.0.1:9/v1",
    "price": [1, 2],
    "seed": 1,
}
"""`stand_in` answers for it. A reply costs $0.0012: 1,000 tokens in and 100 out."""

SUITE = {
    "name": "suite",
    "sample": "IBM",
    "start": "2012-01-09",
    "end": "2012-02-17",
    "warmup": 40,
    "agents": ["hybrid"],
    "models": [MODEL],
    "repeats": 2,
}

INTERRUPTED = {"start": "2012-09-04", "end": "2012-10-12", "warmup": 40, "model": MODEL}
"""`run("hybrid", sample("GOOG"), **INTERRUPTED)` was stopped by its `max_cost`."""

MARKET = {
    "name": "market",
    "rounds": 4,
    "repeats": 2,
    "board": True,
    "model": MODEL,
    "traders": [
        {
            "persona": "aggressive",
            "count": 2,
            "tools": ["rsi"],
            "memory": {"horizon": 1, "reflect_every": 2},
        },
        {"rule": "value", "count": 3},
        {"rule": "noise", "count": 2},
    ],
}


def stand_in(monkeypatch):
    """Answer for `MODEL` with no socket. The list grows by the body of each request."""
    asked = []

    def respond(transport, request):
        if request.method == "GET":
            return httpx2.Response(404)
        assert str(request.url) == f"{MODEL['base_url']}/chat/completions"
        asked.append(body := json.loads(request.read()))
        message = _message(body)
        reason = "tool_calls" if "tool_calls" in message else "stop"
        choice = {"message": {"role": "assistant", **message}, "finish_reason": reason}
        usage = {"prompt_tokens": 1000, "completion_tokens": 100}
        return httpx2.Response(
            200, json={"model": "test-double", "choices": [choice], "usage": usage}
        )

    monkeypatch.setattr(httpx2.HTTPTransport, "handle_request", respond)
    return asked


def _message(body):
    roll = zlib.crc32(json.dumps([body["messages"], body.get("seed")]).encode())
    tools = [each["function"]["name"] for each in body.get("tools", ())]
    if "ping" in tools:
        return _call("ping")
    if "rsi" in tools and body["messages"][-1]["role"] != "tool" and roll % 3 == 0:
        return _call("rsi")
    fields = body["response_format"]["json_schema"]["schema"]["properties"]
    return {"content": json.dumps(_answer(fields, roll))}


def _call(tool):
    function = {"name": tool, "arguments": "{}"}
    return {"tool_calls": [{"id": "call_1", "type": "function", "function": function}]}


def _answer(fields, roll):
    if "lessons" in fields:
        return {"lessons": [f"Lesson {roll % 97}."]}
    said = {"reasoning": f"Roll {roll}.", "confidence": 0.9}
    if "post" in fields:
        order = {
            "action": "buy" if roll % 4 else "sell",
            "shares": 2,
            "limit": (80 + roll % 40) / 100,
        }
        return said | {"orders": [order], "post": f"Post {roll % 97}."}
    symbols = fields["orders"]["items"]["properties"]["symbol"]["enum"]
    order = {"action": "buy", "weight": (3 + roll % 7) / 10} if roll % 4 else {"action": "sell"}
    return said | {"orders": [{"symbol": symbols[roll % len(symbols)], **order}]}


def scripted():
    """The model of `forward-scripted`."""
    return ScriptedModel(_script, name="kept")


def _script(request):
    if "lessons" in request.schema["properties"]:
        return {"lessons": ["Keep half in cash."]}
    weight = (2 + len(request.messages[-1]["content"]) % 4) / 10
    order = {"symbol": "ASSET_1", "action": "buy", "weight": weight}
    return {"reasoning": "By the script.", "confidence": 0.9, "orders": [order]}
