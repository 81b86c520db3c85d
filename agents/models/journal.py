"""Where a run's replies are kept before they are used. `evals/` supplies the one on disk."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol


@dataclass(slots=True)
class SavedReply:
    """One reply as the server gave it, with what it cost. Every field is plain JSON."""

    key: str = ""
    text: str = ""
    tool_calls: Sequence[Mapping[str, Any]] = ()
    reasoning: str | None = None
    refusal: str | None = None
    echo: Mapping[str, Any] | None = None
    """Fields that the provider wants back in the next request, such as signed reasoning."""
    finish_reason: str | None = None
    model_version: str | None = None
    input_tokens: int | None = None
    cached_input_tokens: int | None = None
    cache_write_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    charged_usd: float = 0.0
    """What counts against a budget: the cost or, if the server gave no usage, an estimate."""
    seconds: float = 0.0
    copied: bool = False
    """Whether another run paid for it."""
    abilities: Mapping[str, Any] | None = None
    """For a probe, the `Capabilities` that the server showed. The store's format fixes the name."""


class Journal(Protocol):
    """One run's replies, with a view of other runs'. Any thread may call it."""

    @property
    def name(self) -> str:
        """The same for every journal over the same run, and for no other."""
        ...

    def entries(self) -> Iterable[SavedReply]:
        """All that this run has saved."""
        ...

    def recall(self, key: str) -> SavedReply | None:
        """The reply that this run saved under `key`."""
        ...

    def borrow(self, key: str) -> SavedReply | None:
        """A reply that another run saved under `key`."""
        ...

    def save(self, entry: SavedReply) -> None:
        """Return only once the entry would survive a crash; raise OSError if it would not."""
        ...
