"""Scripted models whose answer depends on all that they are shown, so any change in it shows."""

import json
import zlib

from tradetrial.agents.models import Reply, ScriptedModel, ToolCall


def _opinion(request):
    roll = zlib.crc32(json.dumps(request.messages[1:], default=dict).encode())
    fields = (request.schema or {}).get("properties", {})
    if request.tools and request.messages[-1]["role"] != "tool" and roll % 3 == 0:
        return Reply(tool_calls=[ToolCall("call_1", "rsi", "{}")])
    said = {"reasoning": f"Roll {roll}.", "confidence": 0.9}
    if "lessons" in fields:
        return {"lessons": [f"Lesson {roll % 97}."]}
    if "regime" in fields:
        choices = fields["strategy"]["enum"]
        return said | {"regime": fields["regime"]["enum"][0], "strategy": choices[roll % 2]}
    if "parameters" in fields:
        return said | {"strategy": "dip", "parameters": {"stop_loss": 0.02 + roll % 5 / 100}}
    if "orders" not in fields:
        return f"Opinion {roll}."
    symbols = fields["orders"]["items"]["properties"]["symbol"]["enum"]
    order = {"action": "buy", "weight": (3 + roll % 7) / 10} if roll % 4 else {"action": "sell"}
    return said | {"orders": [{"symbol": symbols[roll % len(symbols)], **order}]}


def pundit(name=""):
    """It fills in any built-in design's form, and now and then calls a tool."""
    return ScriptedModel(_opinion, name=name)


def _bullish(request):
    said = _opinion(request)
    for order in said.get("orders", ()) if isinstance(said, dict) else ():
        order.update(action="buy", weight=order.get("weight", 0.3))
    return said


def bull():
    """A pundit that never sells, for a test that needs a position whatever the prompts say."""
    return ScriptedModel(_bullish)
