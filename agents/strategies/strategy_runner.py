"""Runs a rule strategy on every bar for a tuner or a commander, and takes a model's changes."""

import dataclasses
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast

from ...sim import Proposal, ProposedOrder, View
from ...sim.agent import AgentCode, as_agent, as_proposal, fresh
from ...sim.settings import Every
from ..parts import settings_of
from ..risk.gate import Finding, clear
from . import STRATEGIES
from .tuning import Bound, retune

IsDue = Callable[[Every | None], bool]
"""Says whether a strategy's own `every` falls on the current bar."""

_STOPS = ("stop_loss", "take_profit", "trailing_stop")


@dataclass(frozen=True)
class StrategyChange:
    """What the bounds made of a model's proposal. Nothing happens until it is adopted."""

    name: str
    strategy: AgentCode
    findings: list[Finding]


class StrategyRunner:
    """The strategy that is trading now, out of those that a model may choose from."""

    def __init__(
        self,
        strategies: Mapping[str, AgentCode],
        bounds: Mapping[str, Bound],
        first: str | None,
        due: IsDue,
    ) -> None:
        self._strategies, self._bounds, self._due = strategies, bounds, due
        self.name: str | None = first
        self.strategy = None if first is None else fresh(strategies[first])
        self._started = False

    @property
    def parameters(self) -> dict[str, Any]:
        """The fields of the strategy that is trading."""
        return dict(settings_of(self.strategy)) if dataclasses.is_dataclass(self.strategy) else {}

    @property
    def is_built_in(self) -> bool:
        """Whether its parameters are known to hold no price, which a mask would have to hide."""
        return self.strategy is None or type(self.strategy) in STRATEGIES.values()

    def __str__(self) -> str:
        shown = ", ".join(f"{key} {value}" for key, value in self.parameters.items())
        return f"{self.name or 'none'} ({shown})" if shown else self.name or "none"

    def consider(self, proposal: Proposal) -> StrategyChange:
        """The change that a model's proposal comes to within the bounds."""
        name, current = str(proposal.strategy), self.strategy
        if current is None or name != self.name:
            current = fresh(self._strategies[name])
        return StrategyChange(name, *retune(current, proposal.parameters or {}, self._bounds))

    def adopt(self, change: StrategyChange | None, view: View) -> Proposal:
        """Make a change, if there is one, and give this bar's orders."""
        if change is None:
            return self.trade(view)
        before, switched = self.parameters, change.name != self.name
        self.name, self.strategy = change.name, change.strategy
        if switched:
            self._started = False
            handover = [order for asset in view.assets for order in clear(asset)]
            # The new strategy starts on the next bar, from a clean book.
            return (
                Proposal(handover, f"Handing over to {self.name}.")
                if handover
                else self.trade(view)
            )
        now = self.parameters
        stops = {key: now[key] for key in _STOPS if now.get(key) != before.get(key)}
        moved = [asset.protect(**stops) for asset in view.assets if stops and asset.shares]
        trading = self.trade(view)
        return Proposal([*moved, *trading.orders], trading.reasoning)

    def restore(self, name: str | None, parameters: Mapping[str, object]) -> None:
        """Trade what a stored decision left trading, whatever the bounds would make of it now."""
        if name != self.name and (name is None or name in self._strategies):
            self.name, self._started = name, False
            self.strategy = None if name is None else fresh(self._strategies[name])
        now = self.parameters
        numbers = {
            key: value
            for key, value in parameters.items()
            if isinstance(value, int | float) and now.get(key, value) != value
        }
        # A strategy whose code has changed may no longer take these values.
        with suppress(Exception):
            if numbers and name == self.name:
                self.strategy = dataclasses.replace(cast(Any, self.strategy), **numbers)

    def trade(self, view: View) -> Proposal:
        """The strategy's orders on this bar."""
        if self.strategy is None:
            return Proposal()
        agent = as_agent(self.strategy)
        answers = [agent.on_bar(view)] if agent.on_bar else []
        if not self._started or self._due(agent.every):
            answers.append(agent.decide(view))
        self._started = True
        proposals = [as_proposal(answer) for answer in answers]
        orders: list[ProposedOrder] = [order for each in proposals for order in each.orders]
        why = " ".join(each.reasoning for each in proposals if each.reasoning)
        return Proposal(orders, f"{self}: {why}" if orders else "")
