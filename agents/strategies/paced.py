"""A rule strategy that decides at another agent's pace."""

from collections.abc import Sequence

from ...sim import View
from ...sim.agent import AgentCode, Answer, as_agent
from ...sim.view import propose
from ..rules import RuleView
from ..triggers import Trigger
from .tuning import strategy_name


class Paced:
    """`rule`, asked when `triggers` fire under `every="signal"`.

    With `remembers`, an array strategy acts on its latest signal since the last decision. A rule
    that signals only on the bar of a crossing would otherwise miss most of them.
    """

    def __init__(self, rule: AgentCode, triggers: Sequence[Trigger], remembers: bool) -> None:
        self.__name__ = strategy_name(rule)
        self._rule, self._triggers, self._remembers = rule, triggers, remembers
        self._last = -1

    def triggered(self, view: RuleView) -> bool:
        """Whether any of the triggers fires on this bar."""
        return any([trigger(view) for trigger in self._triggers])  # noqa: C419

    def decide(self, view: View) -> Answer:
        """The rule's orders."""
        agent, bars, self._last = as_agent(self._rule), view.bar - self._last, view.bar
        if agent.arrays and self._remembers:
            return propose(agent.arrays, view, bars)
        return agent.decide(view)
