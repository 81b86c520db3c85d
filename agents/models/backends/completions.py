"""Reads a chat completion, in all the variants that compatible servers send."""

import json

from pydantic import JsonValue

from ..errors import Fault
from ..journal import SavedReply, SavedToolCall
from ..json_values import JsonObject, as_object

_ECHOED = ("reasoning_content", "reasoning_details")
_CUT = ("length", "max_tokens", "max_output_tokens", "model_context_window_exceeded")
_REFUSED = ("refusal", "content_filter", "safety")


def read_completion(reply: JsonObject) -> SavedReply:
    """The first choice of a chat completion. It raises Fault if `reply` is none."""
    try:
        choice = _objects(reply["choices"])[0]
        message = expect_object(choice["message"])
        text, thought = _content(message.get("content"))
        calls = read_calls(message)
    except (LookupError, TypeError):
        raise Fault("outage", "the reply is not a chat completion") from None
    reason = str(choice.get("finish_reason") or "")
    if reason in ("error", "insufficient_system_resource"):
        raise Fault("outage", f"the reply ended with {reason}")
    usage = as_object(reply.get("usage")) or {}
    reading = as_count(usage.get("prompt_tokens"))
    writing = as_count(usage.get("completion_tokens"))
    if reading is not None and writing is not None:
        # Gemini bills thinking as output, but counts it only in the total.
        writing = max(writing, (as_count(usage.get("total_tokens")) or 0) - reading)
    cached = (as_object(usage.get("prompt_tokens_details")) or {}).get("cached_tokens")
    billed = usage.get("cost")
    entry = SavedReply(
        text=text,
        tool_calls=calls,
        reasoning=as_string(
            message.get("reasoning_content") or message.get("reasoning") or thought
        ),
        refusal=as_string(message.get("refusal")),
        echo={name: message[name] for name in _ECHOED if message.get(name)} or None,
        model_version=as_string(reply.get("model")),
        input_tokens=reading,
        cached_input_tokens=as_count(cached or usage.get("prompt_cache_hit_tokens")),
        output_tokens=writing,
        cost_usd=billed if isinstance(billed, float) and 0 <= billed < 1e6 else None,
    )
    return finished(entry, reason)


def read_calls(message: JsonObject) -> list[SavedToolCall]:
    """A message's tool calls. It raises KeyError or TypeError if they have another shape."""
    return [_call(each) for each in _objects(message.get("tool_calls") or [])]


def _call(call: JsonObject) -> SavedToolCall:
    function = expect_object(call["function"])
    return {
        "id": as_string(call.get("id")) or "",
        "name": as_string(function.get("name")) or "",
        "arguments": as_string(function.get("arguments")) or "{}",
        # Gemini signs its calls, and refuses a history without the signatures.
        "echo": {"extra_content": call["extra_content"]} if call.get("extra_content") else None,
    }


def _content(content: JsonValue) -> tuple[str, str]:
    """The text and the thinking in a message's content, which some servers send in parts."""
    if not isinstance(content, list):
        return as_string(content) or "", ""
    parts = _objects(content)
    text = "".join(_string(part.get("text", "")) for part in parts if part.get("type") == "text")
    return text, "".join(_content(part.get("thinking"))[0] for part in parts)


def expect_object(value: JsonValue) -> JsonObject:
    """`value`, which must be a JSON object. It raises TypeError otherwise."""
    if not isinstance(value, dict):
        raise TypeError("not an object")
    return value


def _objects(value: JsonValue) -> list[JsonObject]:
    if not isinstance(value, list):
        raise TypeError("not a list")
    return [expect_object(each) for each in value]


def _string(value: JsonValue) -> str:
    if not isinstance(value, str):
        raise TypeError("not a string")
    return value


def as_string(value: JsonValue) -> str | None:
    """Text as it is, any other value as JSON, and None for nothing."""
    if value is None or value == "":
        return None
    return value if isinstance(value, str) else json.dumps(value)


def as_count(value: JsonValue) -> int | None:
    """A number of tokens, or None for anything that cannot be one."""
    return value if type(value) is int and 0 <= value < 2**31 else None


def finished(entry: SavedReply, reason: str) -> SavedReply:
    """`entry` with the reason that it ended. Each provider's word for a cut becomes `length`."""
    entry.finish_reason = "length" if reason in _CUT else reason or None
    if reason in _REFUSED and not entry.refusal:
        entry.refusal = f"The provider withheld the reply ({reason})."
    return entry
