"""Memory: past decisions with their outcomes, and the lessons that reflection draws from them."""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal, Protocol, TypeGuard

import pandas as pd
from pydantic import BeforeValidator, Field

from ...sim.errors import SettingError
from ..models.sources import OwnModel
from ..parts import part


@dataclass(frozen=True)
class Episode:
    """A decision whose outcome is known. Its text is as a model may read it."""

    text: str
    features: tuple[float, ...]
    """The market's state when it was made."""
    importance: float
    decision_id: int | None
    known_at: datetime


@dataclass(frozen=True)
class Lesson:
    """A sentence of advice that a reflection drew from past decisions."""

    text: str
    decision_id: int | None
    known_at: datetime


@dataclass(frozen=True)
class Past:
    """What an earlier run learned, with real symbols in its texts."""

    ended: datetime
    masked: bool
    episodes: tuple[Episode, ...]
    lessons: tuple[Lesson, ...]
    symbols: tuple[str, ...] = ()


class _Record(Protocol):
    @property
    def symbols(self) -> str: ...


class StoredRun(Protocol):
    """What a memory reads of an earlier run, such as one from `tradetrial.evals.open_run`."""

    @property
    def run_id(self) -> str:
        """The run's id, for messages."""
        ...

    @property
    def record(self) -> _Record:
        """Its row of the table `runs`."""
        ...

    def table(self, name: str) -> pd.DataFrame:
        """One of its tables."""
        ...


def _is_a_run(given: object) -> TypeGuard[StoredRun]:
    return hasattr(given, "memories")


def _read_past(given: object) -> object:
    if isinstance(given, str):
        raise ValueError("give the run itself, as tradetrial.evals.open_run returns it")
    return past_of(given) if _is_a_run(given) else given


def past_of(run: StoredRun) -> Past:
    """The memories that a stored run ended with."""
    rows = run.table("memories")
    kept = rows[rows["detail"].notna()].to_dict("records")
    if not kept:
        raise SettingError(f"Run {run.run_id} has no memories to start from.")
    episodes: list[Episode] = []
    lessons: dict[str, Lesson] = {}
    masked = True
    for row in kept:
        detail, when = json.loads(row["detail"]), row["known_at"].to_pydatetime()
        masked &= detail["masked"]
        if row["kind"] == "episode":
            features = tuple(detail["features"])
            episodes.append(Episode(detail["text"], features, detail["importance"], None, when))
        elif row["event"] == "dropped":
            lessons.pop(detail["text"], None)
        else:
            lessons.setdefault(detail["text"], Lesson(detail["text"], None, when))
    ended = run.table("equity")["time"].max().to_pydatetime()
    symbols = tuple(run.record.symbols.split(","))
    return Past(ended, masked, tuple(episodes), tuple(lessons.values()), symbols)


@part
class Memory:
    """The part of a design that recalls past decisions, and draws lessons from them."""

    reflect_every: Literal["day", "week", "month", "never"] | Annotated[int, Field(ge=1)] = "month"
    """A calendar period, or a number of decisions."""
    horizon: Annotated[int, Field(ge=1, le=10_000)] = 5
    """How many bars after a decision its outcome is taken. It is not recalled before then."""
    recall: Annotated[int, Field(ge=0, le=50)] = 3
    """How many past decisions a prompt shows."""
    lessons: Annotated[int, Field(ge=1, le=50)] = 4
    """The most lessons that are kept."""
    start_from: Annotated[Past | None, BeforeValidator(_read_past)] = None
    """An earlier run. It must have ended by this run's first bar."""
    model: OwnModel = None
    """The reflection's own model, in place of the run's."""
