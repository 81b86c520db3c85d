"""Traders that make a stored run's proposals again, with no model, graph or prompt."""

from ..agents import Rulebook
from ..agents.trace import Trace
from ..graphs.gated import Gated
from ..graphs.preparing import Prepared
from ..graphs.trading import GraphTrader
from ..sim import Decision, View
from ..tools import Mask
from .lineage import Saved, read_proposal


def recorded(saved: Saved, rulebook: Rulebook, trace: Trace) -> Prepared:
    make = _Recorded if saved.design is None else _Steering
    return Prepared(make(saved, rulebook, trace), rulebook, None)


class _Recorded(Gated):
    def __init__(self, saved: Saved, rulebook: Rulebook, trace: Trace) -> None:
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

    def __init__(self, saved: Saved, rulebook: Rulebook, trace: Trace) -> None:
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
