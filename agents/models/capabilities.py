"""The kinds of request that a server takes."""

from dataclasses import dataclass
from typing import Literal

from .chat_body import LimitField
from .messages import Format


@dataclass(frozen=True, slots=True)
class Capabilities:
    """The kind of request that a server takes."""

    format: Format = "schema"
    tools: Literal["native", "required", "emulated"] = "native"
    """`required` is native, and the server can also be told that some tool must be called."""
    temperature: bool = True
    seed: bool = True
    system_role: bool = True
    limit_field: LimitField | None = "max_tokens"
    strict: bool = False
    """Whether a schema is sent under OpenAI's strict rules."""
    bounded: int | None = None
    """The most characters of a string for which the schema sets no limit."""
    verbatim: bool = False
    """The request goes as it is, as for a script."""
