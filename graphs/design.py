"""What all built-in designs share. Each is a frozen value that can draw its graph."""

from collections.abc import Callable
from dataclasses import field
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field, InstanceOf

from ..agents import Analyst, Memory, Rulebook, load_rulebook, part
from ..agents.analyst.forms import Form, OrdersForm
from ..agents.setting_values import guess
from ..agents.strategies.strategy_runner import StrategyRunner
from ..agents.triggers import DEFAULT_TRIGGERS, Triggers

Rules = Annotated[InstanceOf[Rulebook], BeforeValidator(load_rulebook)]


def _optional(given: Any) -> Any:
    """YAML and `--set` switch a part off with `false` or `none`, and on with `true`."""
    given = guess(given) if isinstance(given, str) else given
    return {} if given is True else None if given in (False, "none") else given


OptionalMemory = Annotated[Memory | None, BeforeValidator(_optional)]


@part
class Design:
    analyst: Analyst = field(default_factory=Analyst)
    memory: OptionalMemory = field(default_factory=Memory)
    rulebook: Rules = field(default_factory=Rulebook.default)
    revisions: Annotated[int, Field(ge=0, le=10)] = 0
    """How often a vetoed proposal goes back to the analyst."""
    triggers: Triggers = DEFAULT_TRIGGERS
    """When to decide under `every="signal"`."""

    every: ClassVar[str] = "week"

    @property
    def form(self) -> Form:
        return OrdersForm()

    @property
    def graph(self) -> Any:
        """The compiled LangGraph graph: recall, the analyst and its tools, the gate, reflection."""
        from . import nodes

        graph = nodes.builder()
        nodes.add_recall(graph, self.memory, "analyst")
        nodes.add_analyst(graph, self.analyst, "gate", self.form)
        nodes.add_gate(graph, "analyst", self.revisions, self.memory)
        return graph.compile(name=type(self).__name__)

    @property
    def independent(self) -> bool:
        """Whether no decision can depend on an earlier one, so that all can be asked at once."""
        return not (self.analyst.sees_account or self.memory or self.revisions)

    @property
    def roles(self) -> dict[str, Any]:
        """Each role that asks a model, with the one that its part was built with, or None."""
        reflection = {"reflection": self.memory.model} if self.memory else {}
        return {"analyst": self.analyst.model, **reflection}

    def strategy_runner(self, due: Callable[[Any], bool]) -> StrategyRunner | None:
        """For designs in which a rule strategy does the trading, a fresh desk."""
        return None
