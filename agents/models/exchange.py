"""What passes between a node and a model, whichever provider serves it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

Message = Mapping[str, Any]
"""A chat message in OpenAI's shape: `role`, `content` and, for tools, their usual fields."""

Format = Literal["schema", "tool", "json", "text"]
"""How a model is held to a reply's shape, from the strictest way to none at all."""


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


@dataclass(frozen=True, slots=True)
class Caller:
    """Who asks, and when. Two callers never share a sample, even for the same request."""

    time: datetime
    decision_id: int
    node: str
    step: int
    attempt: int = 0


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """JSON as the model wrote it, which may be broken."""


@dataclass(frozen=True, slots=True)
class Reply:
    text: str = ""
    """The answer, with any reasoning block taken out."""
    tool_calls: Sequence[ToolCall] = ()
    reasoning: str | None = None
    refusal: str | None = None

    def message(self) -> Message:
        """This reply as the next request must repeat it."""
        raise NotImplementedError
