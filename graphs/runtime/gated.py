"""Agents as the simulator runs them: behind a gate, and with triggers."""

from collections.abc import Generator, Sequence
from contextlib import contextmanager
from typing import Any

from ...agents import Rulebook
from ...agents.risk.gate import Gate
from ...agents.rules import RuleView
from ...agents.trace import Trace
from ...agents.triggers import DEFAULT_TRIGGERS, Trigger
from ...sim import Decision, Proposal, Simulation, View
from ...sim.agent import as_proposal, decider
from ...sim.asset import Cursor
from ...sim.proposals import Halt
from ...tools import Mask
from .session import Session


class Gated:
    """What any gated agent does on each bar, whoever makes its decisions."""

    session: Session
    every: Any

    def __init__(
        self, rulebook: Rulebook, trace: Trace, mask: Mask, triggers: Sequence[Trigger]
    ) -> None:
        self._rulebook, self._trace, self.mask, self._triggers = rulebook, trace, mask, triggers
        self.fired: list[tuple[Trigger, str]] = []

    @contextmanager
    def running(self, simulation: Simulation) -> Generator[None]:
        """Set up for a run, which takes place within."""
        self._set_up(simulation)
        yield

    def _set_up(self, simulation: Simulation) -> None:
        self._broker, self._cursor = simulation.broker, Cursor(simulation.bar_data.first)
        self._due = simulation.schedule(self)[0]
        gate = Gate(self._rulebook, RuleView(self._broker, self._cursor))
        self.session = Session(self._rulebook, gate, self.mask, self._trace)

    def follow(self, view: View) -> None:
        self._cursor.bar = self._broker.bar_data.first + view.bar

    def triggered(self, view: View) -> bool:
        self.follow(view)
        said = [(trigger, trigger(self.session.gate.view)) for trigger in self._triggers]
        self.fired = [(trigger, words) for trigger, words in said if isinstance(words, str)]
        due = self._due[self._cursor.bar] = any(words for _, words in said) or view.bar == 0
        return due

    def between(self, view: View) -> Proposal | None:
        """Orders that no decision asks for."""
        return None

    def on_bar(self, view: View) -> Proposal | Halt | None:
        self.follow(view)
        session = self.session
        halt, proposal = session.gate.watch(), self.between(view)
        if halt is None and proposal is None:
            return None
        orders: list[Any] = []
        reasons: list[str] = []
        if halt:
            session.record(halt.findings, None, None)
            orders += halt.orders
            reasons += [f"{each.rule}: {each.reason}." for each in halt.findings]
        if proposal and proposal.orders:
            review = session.gate.review(proposal)
            session.record(review.findings, None, None)
            orders += review.orders
            reasons.append(proposal.reasoning)
        placed = Proposal(orders, " ".join(reasons))
        return None if not orders else Halt("ok", placed, placed) if halt else placed


class GatedCode(Gated):
    """A strategy, function or object that asks no model."""

    def __init__(self, agent: Any, rulebook: Rulebook, trace: Trace) -> None:
        own = [agent.triggered] if hasattr(agent, "triggered") else DEFAULT_TRIGGERS
        super().__init__(rulebook, trace, Mask(on=False), own)
        self.every = getattr(agent, "every", None)
        self._decide, self._on_bar = decider(agent), getattr(agent, "on_bar", None)

    def between(self, view: View) -> Proposal | None:
        return self._on_bar and _proposal(self._on_bar(view))

    def decide(self, view: View) -> Decision | None:
        answer = self._decide(view)
        if answer is None or (isinstance(answer, Decision) and answer.status == "error"):
            return answer
        return self.session.judge(_proposal(answer))


def _proposal(answer: Any) -> Proposal:
    """An agent cannot approve its own orders."""
    return as_proposal(answer.approved if isinstance(answer, Decision) else answer)
