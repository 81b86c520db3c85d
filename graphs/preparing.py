"""Making any kind of agent ready for one run."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, cast

from ..agents import Rulebook, load_rulebook
from ..agents.models import Models
from ..agents.trace import Trace
from ..sim import Result, Simulation
from ..sim.agent import decider
from ..sim.backtest import Progress, fresh
from ..sim.errors import AgentError
from ..tools import Mask
from .design import Design
from .gated import Gated, GatedCode
from .trading import GraphTrader


@dataclass(frozen=True)
class Prepared:
    trader: Any
    rulebook: Rulebook | None
    mask: Mask | None
    """None for an agent that asks no model."""

    def run(self, simulation: Simulation, progress: Progress | None = None) -> Result:
        trader = self.trader
        every = simulation.settings.every or getattr(trader, "every", None)
        if every == "signal" and not isinstance(trader, Gated):
            trader = GatedCode(trader, Rulebook(), Trace())
        with trader.running(simulation) if isinstance(trader, Gated) else nullcontext():
            return simulation.run(cast(Any, trader), progress)


def uses_model(agent: Any) -> bool:
    if hasattr(agent, "add_node") and hasattr(agent, "compile"):
        raise AgentError("The graph is not compiled: pass graph.compile().")
    return isinstance(agent, Design) or (hasattr(agent, "stream") and hasattr(agent, "nodes"))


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
    """Graphs get the default rulebook unless told otherwise; code that asks no model gets none."""
    trace = Trace() if trace is None else trace
    if uses_model(agent):
        own = agent.rulebook if isinstance(agent, Design) else "default"
        rules, cover = load_rulebook(own if rulebook is None else rulebook), Mask(mask, aliases)
        return Prepared(GraphTrader(agent, rules, trace, cover, models, callbacks), rules, cover)
    decider(agent)
    rules = load_rulebook(rulebook)
    if rules.rules:
        return Prepared(GatedCode(fresh(agent), rules, trace), rules, None)
    return Prepared(fresh(agent), None, None)
