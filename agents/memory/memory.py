"""Memory: past decisions with their outcomes, and the lessons that reflection draws from them."""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal

import pandas as pd
from pydantic import BeforeValidator, Field

from ...sim.errors import SettingError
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


def past_of(given: Any) -> Any:
    """Take a stored run's memories."""
    if isinstance(given, str):
        raise ValueError("give the run itself, as tradetrial.evals.open_run returns it")
    if not hasattr(given, "memories"):
        return given
    rows: pd.DataFrame = given.memories
    kept: list[Any] = list(rows[rows["detail"].notna()].itertuples())
    if not kept:
        raise SettingError(f"Run {given.run_id} has no memories to start from.")
    episodes: list[Episode] = []
    lessons: dict[str, Lesson] = {}
    masked = True
    for row in kept:
        detail, when = json.loads(row.detail), row.known_at.to_pydatetime()
        masked &= detail["masked"]
        if row.kind == "episode":
            features = tuple(detail["features"])
            episodes.append(Episode(detail["text"], features, detail["importance"], None, when))
        elif row.event == "dropped":
            lessons.pop(detail["text"], None)
        else:
            lessons.setdefault(detail["text"], Lesson(detail["text"], None, when))
    ended = given.equity["time"].max().to_pydatetime()
    symbols = tuple(given.record.symbols.split(","))
    return Past(ended, masked, tuple(episodes), tuple(lessons.values()), symbols)


@part
class Memory:
    reflect_every: Literal["day", "week", "month", "never"] | Annotated[int, Field(ge=1)] = "month"
    """A calendar period, or a number of decisions."""
    horizon: Annotated[int, Field(ge=1, le=10_000)] = 5
    """How many bars after a decision its outcome is taken. It is not recalled before then."""
    recall: Annotated[int, Field(ge=0, le=50)] = 3
    """How many past decisions a prompt shows."""
    lessons: Annotated[int, Field(ge=1, le=50)] = 4
    """The most lessons that are kept."""
    start_from: Annotated[Past | None, BeforeValidator(past_of)] = None
    """An earlier run. It must have ended by this run's first bar."""
    model: Any = None
    """The reflection's own model, in place of the run's."""
