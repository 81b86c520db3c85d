"""A test double that stands where a model would. It is labelled as scripted wherever it shows."""

import hashlib
import inspect
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from types import CodeType
from typing import Any, cast

from ...sim.errors import SettingError
from .journal import SavedReply, SavedToolCall
from .messages import Format, Reply, Request

Line = str | Mapping[str, Any] | Reply
"""What a script says: text, a dict to be sent as JSON, or a whole reply."""


class ScriptedModel:
    """Answers from a list or from a function of the request, with no network and no cost.

    Each run reads a list from its start, and the last reply repeats once the list is used up.
    `requests` keeps what the script was asked; a saved reply is reused without asking it.
    """

    def __init__(
        self,
        replies: Line | Sequence[Line] | Callable[[Request], Line],
        *,
        name: str = "",
        format: Format = "schema",
    ) -> None:
        single = isinstance(replies, str | Mapping | Reply)
        given = cast("Sequence[Line]", [replies] if single else replies)
        self._script: Callable[[Request], Line] | list[Line] = (
            replies if callable(replies) else list(given)
        )
        if self._script == []:
            raise SettingError("A ScriptedModel needs at least one reply.")
        self.label = f"scripted:{name}" if name else "scripted"
        self.format: Format = format
        self.requests: list[Request] = []
        self.in_turn = not callable(self._script) and len(self._script) > 1
        # Taken now, so that a script which counts its calls is still the same script afterwards.
        self.digest = fingerprint(self._script)

    def __repr__(self) -> str:
        return f"ScriptedModel({self.label}, {self.digest})"

    def __deepcopy__(self, memo: object) -> "ScriptedModel":
        return self

    def answer(self, request: Request, turn: int) -> SavedReply:
        self.requests.append(request)
        script = self._script
        line = script(request) if callable(script) else script[min(turn, len(script) - 1)]
        if not isinstance(line, Reply):
            line = Reply(line if isinstance(line, str) else json.dumps(line, default=dict))
        return SavedReply(
            text=line.text,
            tool_calls=[SavedToolCall(**asdict(call)) for call in line.tool_calls],
            reasoning=line.reasoning,
            refusal=line.refusal,
            finish_reason="tool_calls" if line.tool_calls else "stop",
            model_version=self.label,
        )


def fingerprint(script: object) -> str:
    """A digest that differs when the script's code, or a value that it reads, differs."""
    return hashlib.sha256(_describe(script, set()).encode()).hexdigest()[:16]


def _describe(script: object, seen: set[int]) -> str:
    if id(script) in seen:
        return ""
    if isinstance(script, CodeType):
        constants = [_describe(each, seen) for each in script.co_consts]
        return repr((script.co_code, script.co_names, constants))
    if not inspect.isfunction(script):
        return repr(script)
    seen.add(id(script))
    reads = inspect.getclosurevars(script)
    values = [script.__code__, script.__defaults__, *reads.nonlocals.values()]
    return repr([_describe(each, seen) for each in (*values, *reads.globals.values())])
