"""Replies that are no answer: those that a limit on tokens cut short, and empty ones."""

from .adaptation import split_reasoning
from .errors import ModelError
from .journal import SavedReply
from .sources import ModelSource

MOST_GROWTH = 8
"""A call whose reply is cut doubles its limit, up to this many times the model's `max_tokens`."""

_LONG_ANSWER = 4000


def is_empty(entry: SavedReply) -> bool:
    """Whether the server sent nothing at all, and no reason for that."""
    said = entry.text.strip() or entry.tool_calls or entry.refusal or entry.reasoning
    return not said and entry.finish_reason != "length"


def rambles(source: ModelSource, entry: SavedReply) -> bool:
    """Whether a reply was cut because its answer alone filled the default limit, or a higher one.

    No real answer is that long, so more room would not help.
    """
    default = source.default_max_tokens
    arguments = sum(len(call["arguments"]) for call in entry.tool_calls)
    written = len(split_reasoning(entry.text)[0]) + arguments
    return source.max_tokens >= default and written >= min(default, _LONG_ANSWER)


def stands(source: ModelSource, entry: SavedReply) -> bool:
    """Whether a reply is what `source` would get, under whichever limit it was asked for."""
    if entry.finish_reason != "length":
        return source.spec is None or (entry.output_tokens or 0) <= MOST_GROWTH * source.max_tokens
    had_room = (entry.max_tokens or source.default_max_tokens) >= source.max_tokens
    return had_room and rambles(source, entry)


def was_used(source: ModelSource, entry: SavedReply) -> bool:
    """Whether a run went on from this reply. Release 0.1.0 saved a cut one, and stopped there."""
    return entry.finish_reason != "length" or bool(entry.max_tokens) or rambles(source, entry)


def probe_stands(source: ModelSource, entry: SavedReply) -> bool:
    """Whether a probe that was made under another limit on tokens holds for this one."""
    default = source.default_max_tokens
    if source.max_tokens != default:
        # A default limit that the server refuses is left out. The user's own never is.
        return (entry.abilities or {}).get("limit_field") is not None
    return (entry.max_tokens or default) >= default


def cut_short(source: ModelSource, limit: int) -> ModelError:
    """The error for a reply that more room, up to `limit` tokens, did not finish."""
    remedy = "Raise --max-tokens" if source.spec else "Raise the model's own max_tokens"
    size = f" of {limit:,} tokens" if source.spec else ""
    return ModelError(
        f"A reply of {source.label} was cut short by the limit{size}, or by the end of the "
        f"server's context. {remedy}, lower --reasoning-effort, or lengthen the context. "
        "Saved replies will not be paid for again."
    )
