"""The parts of a comparison: who takes part, and where."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from ...sim import Market
from ..store.suite_rows import Role, SuiteRun
from .outcomes import Outcome

BENCHMARK = "the benchmark"


@dataclass(frozen=True, eq=False)
class Cell:
    """One market over one period."""

    market: Market
    start: str | None
    end: str | None
    name: str
    first: pd.Timestamp
    last: pd.Timestamp

    @property
    def period(self) -> str:
        return f"{self.first.date()} to {self.last.date()}"


@dataclass(eq=False)
class Entry:
    """A row of the leaderboard."""

    name: str
    role: Role
    agent: str
    model: str | None = None
    scripted: bool = False
    variant: str | None = None
    cutoff: str | None = None
    controls: list["Entry"] = field(default_factory=list["Entry"])
    twin: "Entry | None" = None
    thresholds: dict[str, Any] = field(default_factory=dict[str, Any])


@dataclass(eq=False)
class Member:
    """One run of an entry, and in time how it ended."""

    entry: Entry
    cell: Cell
    role: Role
    repeat: int = 0
    run_id: str | None = None
    outcome: Outcome = field(default_factory=lambda: Outcome("pending"))

    @property
    def before_cutoff(self) -> bool:
        cutoff, exposed = self.entry.cutoff, self.outcome.masking not in (None, "masked")
        return bool(cutoff and exposed and self.cell.first <= pd.Period(cutoff).end_time)

    def row(self) -> SuiteRun:
        outcome, cell = self.outcome, self.cell
        return SuiteRun(
            run_id=outcome.run_id or self.run_id,
            name=self.entry.name,
            role=self.role,
            market=cell.name,
            period=cell.period,
            repeat=self.repeat,
            status=outcome.status,
            message=outcome.message,
            before_cutoff=self.before_cutoff,
        )


def describe(cells: list[Cell]) -> str:
    """The markets, the span and the sources of the prices, in a line."""
    names = list(dict.fromkeys(cell.name for cell in cells))
    sources = list(dict.fromkeys(cell.market.source for cell in cells))
    periods = len({(cell.start, cell.end) for cell in cells})
    first, last = min(cell.first for cell in cells), max(cell.last for cell in cells)
    markets = "; ".join(names) if len(names) <= 4 else f"{len(names)} markets"
    span = f"{first.date()} to {last.date()}" + (f" in {periods} periods" if periods > 1 else "")
    more = f" and {len(sources) - 3} more" if len(sources) > 3 else ""
    return f"{markets}, {span} ({', '.join(sources[:3])}{more})"


def market_name(market: Market) -> str:
    symbols = market.symbols
    return ", ".join(symbols) if len(symbols) <= 4 else f"{len(symbols)} symbols"


def model_name(label: str) -> str:
    """A model without its provider or publisher. A scripted one always says that it is."""
    return (
        label if label.startswith("scripted") else label.partition(":")[2].split("/")[-1] or label
    )


def unique(name: str, taken: set[str]) -> str:
    """`name`, or `name #2` and so on, which is then taken too."""
    found, count = name, 1
    while found in taken:
        count += 1
        found = f"{name} #{count}"
    taken.add(found)
    return found
