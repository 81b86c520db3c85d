"""What a plan holds when it derives from another run: its parent and its fork points."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple

from ...sim.proposals import Proposal


class Parent(NamedTuple):
    run_id: str
    relation: Literal["regate", "fork"]
    time: str | None = None
    """Where a fork leaves it, in ISO form."""


@dataclass(frozen=True, eq=False)
class ForkPoint:
    """What changes in a fork, from the bar at `time` on."""

    time: datetime
    changes: Mapping[str, Any] = field(default_factory=dict[str, Any])
    """New values for any of a plan's `agent`, `model`, `roles` and `rulebook`."""
    decision: Proposal | None = None
    """It takes the place of the first decision from `time` on."""
