"""One cheap call that finds the strictest kind of request that a server takes."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from .adaptation import read_reply
from .capabilities import Capabilities
from .errors import Fault
from .journal import SavedReply
from .json_values import json_object
from .messages import Request, ToolSpec
from .sources import ModelSource
from .spec import DEFAULT_TEMPERATURE

# The prompt does not hold this word, so only a server that applies the schema can write it.
_UNPROMPTED = "unable"

PROBE = Request(
    messages=(
        {"role": "system", "content": "This is a connection test."},
        {"role": "user", "content": "Call the tool `ping` now."},
    ),
    schema={
        "title": "connection_test",
        "type": "object",
        "properties": {"status": {"type": "string", "enum": [_UNPROMPTED]}},
        "required": ["status"],
        "additionalProperties": False,
    },
    tools=(ToolSpec("ping", "Confirm the connection.", {"type": "object", "properties": {}}),),
)

_STRICTEST_FIRST = (
    ("schema", "native"),
    ("tool", "required"),
    ("tool", "native"),
    ("schema", "emulated"),
    ("json", "emulated"),
    ("text", "emulated"),
)

SendProbe = Callable[[Capabilities], SavedReply]
"""Sends the probe in one way. It raises Fault if the server rejects that way."""

ProbeStage = Callable[[int, Callable[[SendProbe], SavedReply]], tuple[Capabilities, SavedReply]]
"""Gives the saved outcome of the nth answered probe, or else searches for it and saves it."""


def discover(source: ModelSource, stage: ProbeStage) -> Capabilities:
    """Find what a server takes. A looser kind of request is tried only after a stricter fails."""
    ways = [
        replace(source.best_capabilities, format=format, tools=tools)
        for format, tools in _STRICTEST_FIRST
        if source.identity.get("format", format) == format
        # LangChain has no common way to pass a schema, so those models start from tools.
        and (source.spec is not None or format != "schema")
    ]
    found, entry = stage(0, lambda send: _search(source, ways, send))
    grammar_works = _grammar_blocked_the_call(found, entry)
    if grammar_works:
        emulated = replace(found, tools="emulated")
        by_tool = [replace(found, format="tool", tools=way.tools) for way in _only(ways, "tool")]
        if not by_tool:
            return emulated
        found, entry = stage(1, lambda send: _search(source, [*by_tool, emulated], send))
        return found if entry.tool_calls else emulated
    lower = [replace(found, format=w.format, tools=w.tools) for w in ways if w.tools == "emulated"]
    if found.format == "tool" and not entry.tool_calls and lower and source.spec is not None:
        return stage(1, lambda send: _search(source, lower, send))[0]
    return found


def _only(ways: Sequence[Capabilities], format: str) -> list[Capabilities]:
    return [way for way in ways if way.format == format]


def _grammar_blocked_the_call(found: Capabilities, entry: SavedReply) -> bool:
    """llama-server, vLLM and Ollama accept a schema beside tools, then allow only the schema."""
    if (found.format, found.tools) != ("schema", "native") or entry.tool_calls:
        return False
    return json_object(read_reply(entry, PROBE, found).text) == {"status": _UNPROMPTED}


def _search(source: ModelSource, ways: Sequence[Capabilities], send: SendProbe) -> SavedReply:
    """The reply to the first of `ways` that the server accepts."""
    way, rest = ways[0], list(ways[1:])
    for _ in range(len(ways) + 5):
        try:
            return send(way)
        except Fault as fault:
            if eased := _ease(source, way, fault):
                way = eased
            elif rest and fault.kind == "rejected":
                lower = rest.pop(0)
                way = replace(way, format=lower.format, tools=lower.tools)
            else:
                raise
    return send(way)


def _ease(source: ModelSource, way: Capabilities, fault: Fault) -> Capabilities | None:
    """Give up a default that the server objects to. Of the user's settings, only a seed may go."""
    said, identity = fault.detail.lower(), source.identity
    if fault.kind not in ("rejected", "context"):
        return None
    if (
        way.temperature
        and "temperature" in said
        and identity.get("temperature") == DEFAULT_TEMPERATURE
    ):
        return replace(way, temperature=False)
    if way.seed and "seed" in identity and "seed" in said:
        return replace(way, seed=False)
    if way.system_role and re.search(r"system\W* (role|message|prompt)|role.{0,30}system", said):
        return replace(way, system_role=False)
    if way.limit_field and re.search(r"max_\w*tokens", said):
        other = "max_completion_tokens" if way.limit_field == "max_tokens" else "max_tokens"
        unknown_field = re.search(
            r"unsupported|not supported|unknown|unrecogni|not permitted", said
        )
        if unknown_field and way.limit_field == source.best_capabilities.limit_field:
            return replace(way, limit_field=other)
    elif fault.kind != "context":
        return None
    if way.limit_field and source.max_tokens == source.default_max_tokens:
        return replace(way, limit_field=None)
    return None
