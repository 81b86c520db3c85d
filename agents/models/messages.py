"""What passes between a node and a model, whichever provider serves it."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Literal, cast

Message = Mapping[str, Any]
"""A chat message in OpenAI's shape: `role`, `content` and, for tools, their usual fields."""

Format = Literal["schema", "tool", "json", "text"]
"""How a model is held to a reply's shape, from the strictest way to none at all."""

MAX_REPEATED_CHARS = 8_000
"""How much of a reply a later request repeats, so that a rambling one cannot fill the context."""


@dataclass(frozen=True, slots=True)
class ToolSpec:
    name: str
    description: str
    parameters: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Request:
    messages: Sequence[Message]
    schema: Mapping[str, Any] | None = None
    """The JSON schema of the answer, whose `title` names it."""
    tools: Sequence[ToolSpec] = ()
    masked: bool = False
    """Whether its text has passed the mask already. Built-in prompts are masked piece by piece,
    since a second pass over the whole would turn the word RSI into an alias if RSI were traded."""

    def through(self, mask: Callable[[str], str]) -> "Request":
        """The request as a masked model may read it."""
        if self.masked:
            return self
        return replace(self, messages=[_masked(each, mask) for each in self.messages], masked=True)


def _masked(message: Message, mask: Callable[[str], str]) -> Message:
    # A model's own words go back as they were: to mask a guess would be to confirm it.
    if message["role"] == "assistant":
        return message
    content: str | Sequence[Mapping[str, str]] = message["content"]
    if isinstance(content, str):
        return {**message, "content": mask(content)}
    parts = [{**each, "text": mask(each["text"])} if "text" in each else each for each in content]
    return {**message, "content": parts}


@dataclass(frozen=True, slots=True)
class Caller:
    """Who asks, and when. Two callers never share a sample, even for the same request."""

    time: datetime
    decision_id: int
    node: str
    step: int
    attempt: int = 0
    trader: str | None = None
    """Tells apart the agents of one run."""
    mask: Callable[[str], str] | None = None
    """Hides in a text what this caller's model may not read."""


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """JSON as the model wrote it, which may be broken."""
    echo: Mapping[str, Any] | None = None
    """Fields that the provider wants back with this call."""

    def parsed(self) -> dict[str, Any] | None:
        """The arguments, or None if they are not a JSON object."""
        return json_object(self.arguments)


@dataclass(frozen=True, slots=True)
class Reply:
    text: str = ""
    """The answer, with any reasoning block taken out."""
    tool_calls: Sequence[ToolCall] = ()
    reasoning: str | None = None
    refusal: str | None = None
    echo: Mapping[str, Any] | None = None
    """Fields that the provider wants back with this reply, such as `reasoning_content`."""

    def message(self) -> Message:
        """This reply as the next request must repeat it."""
        # Several servers refuse a history that holds an empty turn or arguments that do not parse.
        said = self.text or self.refusal or ("" if self.tool_calls else "(no reply)")
        message: dict[str, Any] = {"role": "assistant", "content": said[:MAX_REPEATED_CHARS]}
        message |= self.echo or {}
        if self.tool_calls:
            message["tool_calls"] = [_repeated(call) for call in self.tool_calls]
        return message


def _repeated(call: ToolCall) -> dict[str, Any]:
    usable = len(call.arguments) <= MAX_REPEATED_CHARS and call.parsed() is not None
    function = {"name": call.name, "arguments": call.arguments if usable else "{}"}
    return {"id": call.id, "type": "function", "function": function, **(call.echo or {})}


def json_object(text: str | bytes) -> dict[str, Any] | None:
    """The object that `text` spells, or None if it spells anything else or nothing."""
    try:
        return as_object(json.loads(text))
    except (ValueError, RecursionError):
        return None


def as_object(value: object) -> dict[str, Any] | None:
    """`value` if it is a JSON object, else None."""
    return cast("dict[str, Any]", value) if isinstance(value, dict) else None
