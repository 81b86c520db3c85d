"""Reads a chat completion, in all the variants that compatible servers send."""

import json
from typing import Any, cast

from ..errors import Fault
from ..journal import SavedReply
from ..messages import as_object

_ECHOED = ("reasoning_content", "reasoning_details")
_CUT = ("length", "max_tokens", "max_output_tokens", "model_context_window_exceeded")
_REFUSED = ("refusal", "content_filter", "safety")


def read_completion(reply: Any) -> SavedReply:
    try:
        choice = reply["choices"][0]
        message = choice["message"]
        text, thought = _content(message.get("content"))
        calls = [read_call(call) for call in message.get("tool_calls") or ()]
    except (KeyError, IndexError, TypeError, AttributeError):
        raise Fault("outage", "the reply is not a chat completion") from None
    reason = str(choice.get("finish_reason") or "")
    if reason in ("error", "insufficient_system_resource"):
        raise Fault("outage", f"the reply ended with {reason}")
    usage = as_object(reply.get("usage")) or {}
    reading, writing = count(usage.get("prompt_tokens")), count(usage.get("completion_tokens"))
    if reading is not None and writing is not None:
        # Gemini bills thinking as output, but counts it only in the total.
        writing = max(writing, (count(usage.get("total_tokens")) or 0) - reading)
    cached = (as_object(usage.get("prompt_tokens_details")) or {}).get("cached_tokens")
    billed = usage.get("cost")
    entry = SavedReply(
        text=text,
        tool_calls=calls,
        reasoning=text_of(message.get("reasoning_content") or message.get("reasoning") or thought),
        refusal=text_of(message.get("refusal")),
        echo={name: message[name] for name in _ECHOED if message.get(name)} or None,
        model_version=text_of(reply.get("model")),
        input_tokens=reading,
        cached_input_tokens=count(cached or usage.get("prompt_cache_hit_tokens")),
        output_tokens=writing,
        cost_usd=billed if isinstance(billed, float) and 0 <= billed < 1e6 else None,
    )
    return finished(entry, reason)


def read_call(call: Any) -> dict[str, Any]:
    function = call["function"]
    return {
        "id": text_of(call.get("id")) or "",
        "name": text_of(function.get("name")) or "",
        "arguments": text_of(function.get("arguments")) or "{}",
        # Gemini signs its calls, and refuses a history without the signatures.
        "echo": {"extra_content": call["extra_content"]} if call.get("extra_content") else None,
    }


def _content(content: Any) -> tuple[str, str]:
    """The text and the thinking in a message's content, which some servers send in parts."""
    if not isinstance(content, list):
        return text_of(content) or "", ""
    parts = cast("list[dict[str, Any]]", content)
    text = "".join(part.get("text", "") for part in parts if part.get("type") == "text")
    return text, "".join(_content(part.get("thinking"))[0] for part in parts)


def text_of(value: object) -> str | None:
    if value is None or value == "":
        return None
    return value if isinstance(value, str) else json.dumps(value)


def count(value: object) -> int | None:
    return value if type(value) is int and 0 <= value < 2**31 else None


def finished(entry: SavedReply, reason: str) -> SavedReply:
    """`entry` with the reason that it ended, under one name for a cut whoever reports it."""
    entry.finish_reason = "length" if reason in _CUT else reason or None
    if reason in _REFUSED and not entry.refusal:
        entry.refusal = f"The provider withheld the reply ({reason})."
    return entry
