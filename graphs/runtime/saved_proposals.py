"""Traders that make a stored run's proposals again, with no model, graph or prompt."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic_core import from_json

from ...agents import Rulebook
from ...agents.trace import Trace
from ...sim import Decision, Proposal, ProposedOrder, View
from ...tools import Mask
from .gated import Gated
from .prepare import Prepared
from .trader import GraphTrader


class SavedDecision(NamedTuple):
    """One decision as it came to the gate."""

    decision_id: int
    proposal: str | None
    error: str | None
    by_model: bool


@dataclass(frozen=True, eq=False)
class SavedProposals:
    """Stands in a plan for an agent whose proposals are already made."""

    agent: Mapping[str, Any]
    """That agent, as its run's spec has it."""
    answers: tuple[SavedDecision, ...]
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
    def from_json(cls, spec: Mapping[str, Any], design: Any) -> "SavedProposals":
        agent = dict(spec)
        kept = {key: value for key, value in agent.pop("saved").items() if key != "steers"}
        kept["answers"] = tuple(SavedDecision(*each) for each in kept["answers"])
        return cls(agent, design=design, **kept)


def read_proposal(text: str) -> Proposal:
    """The proposal that the `decisions` table holds as `text`."""
    written = from_json(text)
    return Proposal([ProposedOrder(**order) for order in written.pop("orders")], **written)


def recorded(saved: SavedProposals, rulebook: Rulebook, trace: Trace) -> Prepared:
    make = _Recorded if saved.design is None else _Steering
    return Prepared(make(saved, rulebook, trace), rulebook, None)


class _Recorded(Gated):
    def __init__(self, saved: SavedProposals, rulebook: Rulebook, trace: Trace) -> None:
        super().__init__(rulebook, trace, Mask(on=False), ())
        self.every = saved.every
        self._answers = {answer.decision_id: answer for answer in saved.answers}

    def triggered(self, view: View) -> bool:
        return view.bar in self._answers

    def decide(self, view: View) -> Decision | None:
        answer = self._answers[view.bar]
        if answer.proposal is None:
            return None if answer.error is None else Decision("error", error=answer.error)
        return self.session.judge(read_proposal(answer.proposal), by_model=answer.by_model)


class _Steering(GraphTrader):
    """A tuner or commander: the saved settings are fixed, and the strategy trades on them anew."""

    def __init__(self, saved: SavedProposals, rulebook: Rulebook, trace: Trace) -> None:
        super().__init__(saved.design, rulebook, trace, Mask(on=False), None, ())
        self.every = saved.every or self.every
        self._answers = {answer.decision_id: answer for answer in saved.answers}

    def triggered(self, view: View) -> bool:
        self.follow(view)
        due = self._due[self._cursor.bar] = view.bar in self._answers
        return due

    def decide(self, view: View) -> Decision:
        answer, context = self._answers[view.bar], self._context(self._view, self._cursor.bar)
        proposal = None if answer.proposal is None else read_proposal(answer.proposal)
        decision = self._decision({"proposal": proposal, "error": answer.error}, context)
        return self._with_strategy(decision, context, view)
