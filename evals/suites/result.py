"""What a suite or a comparison gives back."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from ..store.schema import SUITE_TABLES, frame
from ..store.suite_rows import Check, Comparison, LeaderboardRow, SuiteRecord, SuiteRun


@dataclass(frozen=True, repr=False)
class Evaluation:
    """Typed rows, and the same as DataFrames. While a suite runs, it has only its `runs`."""

    record: SuiteRecord
    runs: tuple[SuiteRun, ...]
    standings: tuple[LeaderboardRow, ...] = ()
    """The ranked ones first."""
    comparisons: tuple[Comparison, ...] = ()
    checks: tuple[Check, ...] = ()
    notes: tuple[str, ...] = ()
    """What a reader must know before trusting the figures."""

    def __getitem__(self, name: str) -> LeaderboardRow:
        return {each.name: each for each in self.standings}[name]

    @property
    def passed(self) -> bool:
        """Whether every run is `ok` and every threshold is met."""
        return bool(self.record.passed)

    @property
    def verdicts(self) -> dict[str, str]:
        """A sentence for each agent."""
        return {each.name: each.sentence for each in self.standings if each.sentence}

    @property
    def tied_for_best(self) -> list[str]:
        """The agents that no other agent is shown to beat."""
        return [each.name for each in self.standings if each.tied_for_best]

    @property
    def failures(self) -> list[SuiteRun]:
        return [each for each in self.runs if each.status in ("failed", "interrupted", "error")]

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        return self.table("leaderboard")

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """Every two agents."""
        rows = self.table("comparisons")
        return rows[rows["kind"] == "pair"].drop(columns="kind").reset_index(drop=True)

    def table(self, name: str) -> pd.DataFrame:
        """One of `suites`, `suite_runs`, `leaderboard`, `comparisons` and `thresholds`."""
        rows: Sequence[Any] = {
            "suites": [self.record],
            "suite_runs": self.runs,
            "leaderboard": self.standings,
            "comparisons": self.comparisons,
            "thresholds": self.checks,
        }[name]
        return frame([vars(row) for row in rows], SUITE_TABLES[name])

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            **asdict(self.record),
            "spec": json.loads(self.record.spec),
            "stored_at": self.record.stored_at.isoformat(),
            "leaderboard": [asdict(each) for each in self.standings],
            "verdicts": self.verdicts,
            "tied_for_best": self.tied_for_best,
            "comparisons": [asdict(each) for each in self.comparisons],
            "thresholds": [asdict(each) for each in self.checks],
            "failures": [asdict(each) for each in self.failures],
            "notes": list(self.notes),
            "runs": [asdict(each) for each in self.runs],
        }

    def to_csv(self) -> str:
        """The leaderboard. Text that a spreadsheet would run as a formula gets an apostrophe."""
        rows = self.leaderboard.copy()
        for name, kind in SUITE_TABLES["leaderboard"].items():
            if kind == "VARCHAR":
                rows[name] = rows[name].str.replace(_FORMULA, r"'\1", regex=True)
        return rows.to_csv(index=False, lineterminator="\r\n")

    def to_markdown(self) -> str:
        from .text_tables import markdown

        return markdown(self)

    def _repr_markdown_(self) -> str:
        return self.to_markdown()

    def __repr__(self) -> str:
        record = self.record
        head = f"{record.name} ({record.status}, {record.runs_done} of {record.runs_due} runs)"
        return "\n".join([f"Evaluation of {head}", *self.verdicts.values(), *self.notes])


_FORMULA = re.compile(r"^(\s*[-=+@]|[\t\r])")
