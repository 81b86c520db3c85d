"""The built-in designs as LangGraph Studio opens them. Each submission is one decision."""

import threading
from dataclasses import dataclass
from typing import Any

from ..agents.trace import Trace
from ..graphs import Context, build_agent
from ..graphs.registry import DESIGNS
from ..graphs.runtime.invoke import rebuilt
from ..graphs.runtime.trader import GraphTrader
from ..sim import Simulation, sample
from .runs.journal import FileJournal
from .runs.plan import plan


def for_studio(agent: Any) -> Any:
    """A design or a graph of your own, with the data, date and model as its Studio settings."""
    setting_up = threading.Lock()

    @dataclass
    class StudioContext:
        data: str = "sample"
        """A price file or a Yahoo symbol."""
        at: str = "2012-06-01"
        model: str = "local"
        base_url: str = ""
        store: str = "runs"

        def __getattr__(self, name: str) -> Any:
            # Made on first use, in a node's thread: the server's event loop must not read files.
            if name.startswith("__"):
                raise AttributeError(name)
            with setting_up:
                if "context" not in vars(self):
                    self.context = _context(agent, self)
            return getattr(self.context, name)

    return rebuilt(getattr(agent, "graph", agent), context_schema=StudioContext)


def _context(agent: Any, chosen: Any) -> Context:
    data = sample() if chosen.data == "sample" else chosen.data
    model = {"model": chosen.model, "base_url": chosen.base_url or None}
    intended, rows = plan(agent, data, model=model, start=chosen.at, limit=1), Trace()
    # Replies go to the journal of the run that `decide` would make, so neither pays twice.
    models = intended.models(journal=FileJournal(chosen.store, intended.run_id()), trace=rows)
    trader: GraphTrader = intended.prepare(models, rows).trader
    return trader.first_context(Simulation(intended.market, intended.settings))


# langgraph.json names each design as an attribute of this module.
globals().update({name: for_studio(build_agent(name)) for name in DESIGNS})
