"""From a request to what one server accepts, and from that server's reply back again."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from . import schemas
from .journal import SavedReply
from .messages import Format, Message, Reply, Request, ToolCall, ToolSpec, json_object


@dataclass(frozen=True, slots=True)
class Capabilities:
    """The kind of request that a server takes."""

    format: Format = "schema"
    tools: Literal["native", "required", "emulated"] = "native"
    """`required` is native, and the server can also be told that some tool must be called."""
    temperature: bool = True
    seed: bool = True
    system_role: bool = True
    limit_field: str | None = "max_tokens"
    strict: bool = False
    bounded: int | None = None
    """The characters at which a free string ends."""
    verbatim: bool = False
    """The request goes as it is, as for a script."""


def shape(request: Request, capabilities: Capabilities) -> tuple[Sequence[Message], dict[str, Any]]:
    """The messages to send, and the fields of the request that hold the schema and the tools."""
    messages, schema, tools = request.messages, request.schema, list(request.tools)
    fields: dict[str, Any] = {}
    notes: list[str] = []
    if capabilities.tools == "emulated":
        messages = [_without_tools(message) for message in messages]
        if tools:
            # Ahead of the caller's words, since a small model imitates what it read last.
            messages = _noted(messages, before=_describe(tools))
    if schema is not None:
        name = _answer_name(schema)
        if capabilities.format == "schema" or capabilities.verbatim:
            held = {"name": name, **_enforced(schema, tools, capabilities)}
            fields["response_format"] = {"type": "json_schema", "json_schema": held}
        elif capabilities.format == "tool":
            tools.append(ToolSpec(name, "Give your final answer.", schema))
            notes.append(f"Give your final answer by calling `{name}`.")
            if capabilities.tools == "required":
                # Never a named choice: some servers reject it, and it would bar the other tools.
                fields["tool_choice"] = "required"
        else:
            notes.append(f"Answer with one JSON object that fits this schema: {_compact(schema)}")
            if capabilities.format == "json":
                fields["response_format"] = {"type": "json_object"}
    if tools and capabilities.tools != "emulated":
        fields["tools"] = [_function(tool) for tool in tools]
    if notes:
        messages = _noted(messages, after="\n\n".join(notes))
    if not capabilities.system_role:
        messages = [{**each, "role": "user"} if _is_system(each) else each for each in messages]
    if capabilities.tools == "emulated" or not capabilities.system_role:
        messages = _alternating(messages)
    return messages, fields


def read(entry: SavedReply, request: Request, capabilities: Capabilities) -> Reply:
    """The answer or the tool calls in `entry`, whichever way they came."""
    text, thought = split_reasoning(entry.text)
    calls = [ToolCall(**call) for call in entry.tool_calls]
    if not calls and request.tools and capabilities.tools == "emulated":
        calls = _written_call(text)
        text = "" if calls else text
    if request.schema is not None:
        name = _answer_name(request.schema)
        if answers := [call for call in calls if call.name == name]:
            text, calls = answers[0].arguments, []
        if capabilities.strict and capabilities.format == "schema":
            text = _without_added_nulls(text, request.schema)
    calls = [
        call if call.id else replace(call, id=f"call{len(request.messages):03}{place:02}")
        for place, call in enumerate(calls)
    ]
    # An echo may name the calls that it came with, so it goes only where they go.
    echo = entry.echo if calls or not entry.tool_calls else None
    return Reply(text, tuple(calls), entry.reasoning or thought, entry.refusal, echo)


def most_tokens_in(body: Mapping[str, Any]) -> int:
    """A ceiling for a request: prose takes a token for four bytes, and figures for about two."""
    return len(json.dumps(body)) // 2


def _answer_name(schema: schemas.Schema) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", schema.get("title", "answer"))[:64]


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def _enforced(
    schema: schemas.Schema, tools: Sequence[ToolSpec], capabilities: Capabilities
) -> dict[str, Any]:
    if tools and capabilities.tools == "emulated":
        schema = schemas.or_tool_call(schema, tools)
    elif capabilities.strict and (strict := schemas.strict(schema)):
        return {"schema": strict[0], "strict": True}
    return {
        "schema": schemas.bounded(schema, capabilities.bounded) if capabilities.bounded else schema
    }


def _without_added_nulls(text: str, schema: schemas.Schema) -> str:
    strict = schemas.strict(schema) if "null" in text else None
    if not strict or not strict[1] or json_object(text) is None:
        return text

    def kept(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        return {name: value for name, value in pairs if value is not None or name not in strict[1]}

    return json.dumps(json.loads(text, object_pairs_hook=kept), ensure_ascii=False)


def _function(tool: ToolSpec) -> dict[str, Any]:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}


def _describe(tools: Sequence[ToolSpec]) -> str:
    lines = [
        f"- {tool.name}({', '.join(tool.parameters.get('properties', ()))}): {tool.description}"
        for tool in tools
    ]
    return "\n".join(
        [
            "Only if a fact that you need is missing, ask for it first, with a JSON object that "
            "has the name of a tool under tool and its arguments under arguments. The tools:",
            *lines,
            "Otherwise give your answer.",
        ]
    )


def _written_call(text: str) -> list[ToolCall]:
    call = json_object(text[text.find("{") : text.rfind("}") + 1]) or {}
    if isinstance(call.get("tool"), str) and call.keys() <= {"tool", "arguments"}:
        return [ToolCall("", call["tool"], json.dumps(call.get("arguments", {})))]
    return []


def _without_tools(message: Message) -> Message:
    if message["role"] == "tool":
        return {"role": "user", "content": f"The tool says:\n{message['content']}"}
    if calls := message.get("tool_calls"):
        written = [
            f'{{"tool": {json.dumps(call["name"])}, "arguments": {call["arguments"]}}}'
            for call in (each["function"] for each in calls)
        ]
        return {"role": "assistant", "content": "\n".join(written)}
    return message


def _is_system(message: Mapping[str, Any]) -> bool:
    return message["role"] == "system"


def _noted(messages: Sequence[Message], before: str = "", after: str = "") -> list[Message]:
    first = messages[0] if messages else None
    if first and _is_system(first) and isinstance(first["content"], str):
        content = "\n\n".join(filter(None, (before, first["content"], after)))
        return [{**first, "content": content}, *messages[1:]]
    return [{"role": "system", "content": before or after}, *messages]


def _alternating(messages: Sequence[Message]) -> list[Message]:
    """Join user turns that follow each other, which many chat templates refuse."""
    joined: list[Message] = []
    for message in messages:
        pair = [*joined[-1:], message]
        if len(pair) == 2 and all(m["role"] == "user" and type(m["content"]) is str for m in pair):
            joined[-1] = {"role": "user", "content": "\n\n".join(m["content"] for m in pair)}
        else:
            joined.append(message)
    return joined


def split_reasoning(text: str) -> tuple[str, str | None]:
    """Part the answer from a <think> block, whose opening tag some templates put in the prompt."""
    start = text.lstrip()
    if not start.startswith("<think>") and ("</think>" not in text or start.startswith("{")):
        return text, None
    thought, _, answer = start.removeprefix("<think>").partition("</think>")
    return answer.strip(), thought.strip() or None
