"""The kinds of agent that a run takes: a design, a graph of your own, or code."""

from typing import TYPE_CHECKING, Any, TypeAlias

from typing_extensions import TypeIs

from ..agents.risk.rulebook import Rulebook, RulebookLike, load_rulebook
from ..sim.agent import AgentCode
from ..sim.errors import AgentError
from .design import Design

if TYPE_CHECKING:
    from langgraph.graph.state import CompiledStateGraph

Graph: TypeAlias = "CompiledStateGraph[Any, Any, Any, Any]"
"""A compiled LangGraph `StateGraph` that sets `proposal`."""

BuiltAgent: TypeAlias = "Design | Graph | AgentCode"
AgentLike: TypeAlias = "str | BuiltAgent"
"""An agent, a built-in one's name, or `FILE.py:NAME`."""


def is_graph(agent: object) -> "TypeIs[Graph]":
    """Whether it is a graph that can be run. Anything else of LangGraph's is refused."""
    # A rule run should not wait for LangGraph to be imported.
    if not any(kind.__module__.startswith("langgraph.") for kind in type(agent).__mro__):
        return False
    from langgraph.graph.state import CompiledStateGraph, StateGraph

    if isinstance(agent, StateGraph):
        raise AgentError("The graph is not compiled: pass graph.compile().")
    if not isinstance(agent, CompiledStateGraph):
        raise AgentError("An agent's graph must be a compiled StateGraph.")
    return True


def uses_model(agent: object) -> "TypeIs[Design | Graph]":
    """Whether a run gives this agent a model, and with it the mask and the default rulebook."""
    return isinstance(agent, Design) or is_graph(agent)


def rules_in_force(agent: object, rulebook: RulebookLike | None) -> Rulebook:
    """`rulebook`, or else a design's own, the default one for a graph, and none for code."""
    if rulebook is None and uses_model(agent):
        rulebook = agent.rulebook if isinstance(agent, Design) else "default"
    return load_rulebook(rulebook)
