"""Making any kind of agent ready for one run."""

import inspect
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, cast

from ...agents import Rulebook, load_rulebook
from ...agents.models import Models, guard
from ...agents.trace import Trace
from ...sim import Result, Simulation
from ...sim.agent import decider
from ...sim.backtest import Progress, fresh
from ...sim.errors import AgentError, SettingError
from ...sim.tracebacks import locate
from ...tools import Mask
from ..design import Design
from .gated import Gated, GatedCode
from .trader import GraphTrader


@dataclass(frozen=True)
class Prepared:
    trader: Any
    rulebook: Rulebook | None
    mask: Mask | None
    """None for an agent that asks no model."""
    source: Any = None
    """The function that decides, for errors to point to."""

    def run(self, simulation: Simulation, progress: Progress | None = None) -> Result:
        trader = self.trader
        every = simulation.settings.every or getattr(trader, "every", None)
        if every == "signal" and not isinstance(trader, Gated):
            trader = GatedCode(trader, Rulebook(), Trace())
        try:
            with guard(), ExitStack() as stack:
                if isinstance(trader, Gated):
                    stack.enter_context(trader.running(simulation))
                return simulation.run(cast(Any, trader), progress)
        except (AgentError, SettingError) as error:
            locate(error, self.source)
            raise


def uses_model(agent: Any) -> bool:
    if hasattr(agent, "add_node") and hasattr(agent, "compile"):
        raise AgentError("The graph is not compiled: pass graph.compile().")
    return isinstance(agent, Design) or (hasattr(agent, "stream") and hasattr(agent, "nodes"))


def rules_in_force(agent: Any, rulebook: Any) -> Rulebook:
    """Graphs get the default rulebook unless told otherwise; code that asks no model gets none."""
    if rulebook is None and uses_model(agent):
        rulebook = agent.rulebook if isinstance(agent, Design) else "default"
    return load_rulebook(rulebook)


def _check_signature(source: Any, agent: Any) -> None:
    """The simulator's own call would fail with none of the user's lines in its traceback."""
    for function in filter(None, (source, getattr(agent, "on_bar", None))):
        try:
            inspect.signature(function).bind(None)
        except TypeError:
            name = getattr(function, "__name__", "The agent")
            problem = f"{name} must take one argument, as in: def agent(view)"
            raise locate(AgentError(problem), function) from None


def prepare(
    agent: Any,
    *,
    models: Models | None = None,
    trace: Trace | None = None,
    rulebook: Any = None,
    mask: bool = True,
    aliases: Any = None,
    callbacks: Sequence[Any] = (),
) -> Prepared:
    """A fresh copy of the agent, behind its gate and its mask."""
    trace, rules = Trace() if trace is None else trace, rules_in_force(agent, rulebook)
    if uses_model(agent):
        cover = Mask(mask, aliases)
        return Prepared(GraphTrader(agent, rules, trace, cover, models, callbacks), rules, cover)
    source = getattr(agent, "signals", decider(agent))
    _check_signature(source, agent)
    if rules.rules:
        return Prepared(GatedCode(fresh(agent), rules, trace), rules, None, source)
    return Prepared(fresh(agent), None, None, source)
