"""The rule strategies that an agent with a model is compared with."""

from dataclasses import replace

from ...agents.risk.rulebook import RulebookLike, load_rulebook
from ...graphs.agent_kinds import uses_model
from ...graphs.design import Design
from .agents import AgentSpec, own_strategies

DEFAULT_RULE = "sma_cross"
"""The control of an agent that has no strategy of its own."""


def rule_controls(agent: object, spec: AgentSpec) -> dict[str, AgentSpec]:
    """What would trade behind the same gate without the model. `agent` was built from `spec`."""
    if not uses_model(agent):
        return {}
    rulebook = spec.rulebook
    if rulebook is None:
        rulebook = agent.rulebook if isinstance(agent, Design) else "default"
    own = {name: replace(spec, rulebook=rulebook, strategy=name) for name in own_strategies(agent)}
    return own or {DEFAULT_RULE: AgentSpec(DEFAULT_RULE, rulebook=rulebook)}


def control_name(name: str, rulebook: RulebookLike | None) -> str:
    """The name of a control's row, which says whether it is gated."""
    return f"{name} (gated)" if load_rulebook(rulebook).rules else name
