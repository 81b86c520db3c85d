"""What a plan holds when it derives from another run: its parent, and its fork points."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple, TypedDict

from ...agents import Rulebook
from ...agents.models.sources import ModelLike, ModelSource
from ...graphs.agent_kinds import BuiltAgent
from ...graphs.runtime.saved_proposals import SavedProposals
from ...sim.proposals import Proposal


class Parent(NamedTuple):
    """The run that another one was derived from."""

    run_id: str
    relation: Literal["regate", "fork", "retry"]
    time: str | None = None
    """Where a fork or a retry leaves it, in ISO form."""


class ForkChanges(TypedDict, total=False):
    """New values for fields of a `Plan`."""

    agent: "BuiltAgent | SavedProposals"
    model: "ModelLike | ModelSource | None"
    roles: "Mapping[str, ModelLike | ModelSource]"
    rulebook: Rulebook | None


@dataclass(frozen=True, eq=False)
class ForkPoint:
    """What changes in a fork, from the bar at `time` on."""

    time: datetime
    changes: ForkChanges = field(default_factory=ForkChanges)
    decision: Proposal | None = None
    """It takes the place of the first decision from `time` on."""
