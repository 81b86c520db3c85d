"""One small request, for tests of the model layer that need no agent."""

from datetime import datetime, timedelta

from tradetrial.agents.models import Caller, Request, ToolSpec

SCHEMA = {
    "title": "Choice",
    "type": "object",
    "properties": {"action": {"enum": ["buy", "hold"]}, "note": {"type": "string"}},
    "required": ["action"],
}
RSI = ToolSpec(
    "rsi",
    "The relative strength index.",
    {"type": "object", "properties": {"period": {"enum": [7, 14]}}, "required": ["period"]},
)
MESSAGES = ({"role": "system", "content": "You trade."}, {"role": "user", "content": "Decide."})
REQUEST = Request(MESSAGES, SCHEMA, [RSI])
HOLD = '{"action": "hold"}'


def caller(day=0, node="analyst", attempt=0):
    return Caller(datetime(2023, 1, 2) + timedelta(day), day, node, 1, attempt)


def ask(models, day=0, request=REQUEST, **who):
    return models.role(who.get("node", "analyst")).ask(request, caller(day, **who))


def after(reply, result="RSI is 31"):
    """The request that hands a tool's result back."""
    answer = {"role": "tool", "tool_call_id": reply.tool_calls[0].id, "content": result}
    return Request([*MESSAGES, reply.message(), answer], SCHEMA, [RSI])


def in_turn(*replies):
    """A server function that gives these replies in order, and then keeps giving the last."""
    left = list(replies)
    return lambda body: left.pop(0) if len(left) > 1 else left[0]
