"""One run's account of its replies: what is saved, and what it has used and paid."""

import threading
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from .budget import Budget
from .errors import Interrupted
from .journal import Journal, SavedReply


@dataclass(slots=True)
class Usage:
    """Live totals. In a dry run they are estimates of what is still to be asked."""

    calls: int = 0
    """Replies that this command got from a model."""
    cached_calls: int = 0
    """Replies that this command took from a journal."""
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0.0
    """What the run has paid, before any resume too, as with tokens. None if any part is unknown."""
    fault: str | None = None
    """Why the latest attempt at a call failed, until another succeeds."""


class ReplyLog:
    """Finds and saves one run's replies in its journal, and adds up their `usage`."""

    def __init__(self, journal: Journal | None, budget: Budget | None, *, dry_run: bool) -> None:
        self.usage = Usage()
        self._journal = journal
        self._dry_run = dry_run
        self._lock = threading.Lock()
        self.positions: dict[str, str] = {}
        """By key, the position of each call. A reply is saved with its own."""
        if journal is not None and not dry_run:
            paid = [entry for entry in journal.entries() if not entry.copied]
            for entry in paid:
                self._pay(entry)
            if budget is not None:
                budget.carry(journal.name, sum(entry.charged_usd for entry in paid))

    def find(self, key: str) -> SavedReply | None:
        """A saved reply. One of another run's is copied, so that this run can stand alone."""
        if self._journal is None:
            return None
        entry = self._journal.recall(key)
        if entry is None:
            if (entry := self._journal.borrow(key)) is None:
                return None
            entry = replace(entry, copied=True, cost_usd=0.0, charged_usd=0.0)
            self._save(entry)
        with self._lock:
            self.usage.cached_calls += 1
        return entry

    def add(self, entry: SavedReply) -> None:
        """Count a reply that was just paid for, and save it."""
        with self._lock:
            self.usage.calls += 1
            self._pay(entry)
        self._save(entry)

    def _pay(self, entry: SavedReply) -> None:
        usage = self.usage
        usage.input_tokens += entry.input_tokens or 0
        usage.output_tokens += entry.output_tokens or 0
        if usage.cost_usd is not None:
            usage.cost_usd = None if entry.cost_usd is None else usage.cost_usd + entry.cost_usd

    def _save(self, entry: SavedReply) -> None:
        if self._journal is None or self._dry_run:
            return
        now = datetime.now(UTC).replace(tzinfo=None).isoformat()
        try:
            self._journal.save(replace(entry, position=self.positions.get(entry.key), saved_at=now))
        except OSError as error:
            raise Interrupted(
                f"Cannot save a reply to {self._journal.name}: {error.strerror or error}. "
                "Put that right and run the same command to resume."
            ) from None
