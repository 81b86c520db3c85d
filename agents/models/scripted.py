"""A test double that stands where a model would. It is labelled as scripted wherever it shows."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict

from ...sim.errors import SettingError
from ..fingerprint import fingerprint
from .journal import SavedReply, SavedToolCall
from .messages import Format, Reply, Request

Line = str | Mapping[str, object] | Reply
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
        self._script = replies if callable(replies) else _as_replies(replies)
        if self._script == []:
            raise SettingError("A ScriptedModel needs at least one reply.")
        self.label = f"scripted:{name}" if name else "scripted"
        self.format: Format = format
        self.requests: list[Request] = []
        self.in_turn = not callable(self._script) and len(self._script) > 1
        # Taken now, so that a script which counts its calls is still the same script afterwards.
        self.digest = fingerprint(self._script, _stand_in)[:32]

    def __repr__(self) -> str:
        return f"ScriptedModel({self.label}, {self.digest})"

    def __deepcopy__(self, memo: object) -> "ScriptedModel":
        return self

    def answer(self, request: Request, turn: int) -> SavedReply:
        """The script's reply to `request`. `turn` counts a run's requests from zero."""
        self.requests.append(request)
        script = self._script
        line = _as_reply(
            script(request) if callable(script) else script[min(turn, len(script) - 1)]
        )
        return SavedReply(
            text=line.text,
            tool_calls=[SavedToolCall(**asdict(call)) for call in line.tool_calls],
            reasoning=line.reasoning,
            refusal=line.refusal,
            finish_reason="tool_calls" if line.tool_calls else "stop",
            model_version=self.label,
        )


def _as_replies(lines: Line | Sequence[Line]) -> list[Reply]:
    if isinstance(lines, str | Mapping | Reply):
        return [_as_reply(lines)]
    return [_as_reply(each) for each in lines]


def _as_reply(line: Line) -> Reply:
    if isinstance(line, Reply):
        return line
    return Reply(line if isinstance(line, str) else json.dumps(line, default=dict))


def _stand_in(value: object) -> object:
    """A script may pass requests on to another, which stays the same however much it is asked."""
    return value.digest if isinstance(value, ScriptedModel) else value
