"""The debate design."""

from dataclasses import field
from typing import Annotated

from pydantic import Field

from ...agents import Speaker, part
from ...agents.models import ModelLike
from ..agent_kinds import Graph
from ..context import Context
from ..design import Design
from ..state import TradingState

ANALYSTS = ("technical", "news", "fundamentals")


@part
class debate(Design):
    """Three analysts report side by side, a bull and a bear argue, a trader decides, and the gate
    disposes. `analyst` is the trader."""

    rounds: Annotated[int, Field(ge=1, le=10)] = 1
    technical: Speaker = field(default_factory=Speaker)
    news: Speaker = field(default_factory=Speaker)
    fundamentals: Speaker = field(default_factory=Speaker)
    bull: Speaker = field(default_factory=Speaker)
    bear: Speaker = field(default_factory=Speaker)

    @property
    def roles(self) -> "dict[str, ModelLike | None]":
        own = super().roles
        speakers = {role: getattr(self, role).model for role in (*ANALYSTS, "bull", "bear")}
        return speakers | {"trader": own.pop("analyst")} | own

    @property
    def graph(self) -> "Graph":
        from langgraph.runtime import Runtime

        from .. import nodes

        def after_bear(state: TradingState, runtime: Runtime[Context]) -> str:
            return "again" if runtime.context.count("rounds") + 1 < self.rounds else "done"

        graph = nodes.builder()
        nodes.add_recall(graph, self.memory, *ANALYSTS)
        for role in (*ANALYSTS, "bull", "bear"):
            graph.add_node(role, nodes.speaker(role, getattr(self, role)))
        graph.add_edge(list(ANALYSTS), "bull")
        graph.add_edge("bull", "bear")
        graph.add_conditional_edges("bear", after_bear, {"again": "bull", "done": "trader"})
        nodes.add_analyst(graph, self.analyst, "gate", name="trader")
        nodes.add_gate(graph, "trader", self.revisions, self.memory)
        return graph.compile(name="debate")
