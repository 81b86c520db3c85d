"""What a plan holds when it derives from another run: its parent, its turns, saved proposals."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple

from pydantic_core import from_json

from ..sim.proposals import Proposal, ProposedOrder


class Parent(NamedTuple):
    run_id: str
    relation: Literal["regate", "fork"]
    time: str | None = None
    """Where a fork leaves it, in ISO form."""


@dataclass(frozen=True, eq=False)
class Turn:
    """What changes in a fork, from the bar at `time` on."""

    time: datetime
    changes: Mapping[str, Any] = field(default_factory=dict[str, Any])
    """New values for any of a plan's `agent`, `model`, `roles` and `rulebook`."""
    decision: Proposal | None = None
    """It takes the place of the first decision from `time` on."""


class Answer(NamedTuple):
    """One decision as it came to the gate."""

    decision_id: int
    proposal: str | None
    error: str | None
    by_model: bool


@dataclass(frozen=True, eq=False)
class Saved:
    """Stands in a plan for an agent whose proposals are already made."""

    agent: Mapping[str, Any]
    """That agent, as its run's spec has it."""
    answers: tuple[Answer, ...]
    every: str | None
    model: str | None
    models: Mapping[str, Any] | None
    """The models that made them, as that spec has them."""
    masking: str | None
    independent: bool
    """Whether no proposal could depend on what became of an earlier one."""
    design: Any = None
    """The agent itself, if its proposals steer a strategy that has to trade again."""

    def to_json(self) -> dict[str, Any]:
        kept = {key: value for key, value in vars(self).items() if key not in ("agent", "design")}
        return {**self.agent, "saved": kept | {"steers": self.design is not None}}

    @classmethod
    def from_json(cls, spec: Mapping[str, Any], design: Any) -> "Saved":
        agent = dict(spec)
        kept = {key: value for key, value in agent.pop("saved").items() if key != "steers"}
        kept["answers"] = tuple(Answer(*each) for each in kept["answers"])
        return cls(agent, design=design, **kept)


def read_proposal(text: str) -> Proposal:
    """The proposal that the `decisions` table holds as `text`."""
    written = from_json(text)
    return Proposal([ProposedOrder(**order) for order in written.pop("orders")], **written)
