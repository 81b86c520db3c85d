"""What counts as an agent."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from .errors import AgentError
from .proposals import Decision, Proposal, ProposedOrder
from .signals import SignalStrategy, propose
from .view import View

Answer = Proposal | Decision | ProposedOrder | Sequence[ProposedOrder] | None
"""None, like an empty proposal, holds."""

Decide = Callable[[View], Answer]


class Trader(Protocol):
    """An object with `decide`. It may also have any of:

    - `on_bar(view) -> Answer`, called on every bar and before `decide`;
    - `every`, how often it decides unless the run says otherwise;
    - `triggered(view) -> bool`, which says when to decide under `every="signal"`.
    """

    def decide(self, view: View) -> Answer: ...


Agent = Trader | SignalStrategy | Decide


def decider(agent: Any) -> Decide:
    """The function that makes an agent's decisions, whichever way it is written."""
    if isinstance(agent, type):
        raise AgentError(f"{agent.__name__} is a class: pass an instance, {agent.__name__}().")
    if hasattr(agent, "decide"):
        return agent.decide
    if hasattr(agent, "signals"):
        return lambda view: propose(agent, view)
    if callable(agent):
        return agent  # pyright: ignore[reportReturnType]
    raise AgentError(
        f"A {type(agent).__name__} is not an agent that the simulator can run. Give a function of "
        "the view or an object with decide(view); graphs run through tradetrial.evals.run."
    )


def as_proposal(answer: Any) -> Proposal:
    if isinstance(answer, Proposal):
        return answer
    if answer is None or isinstance(answer, ProposedOrder):
        return Proposal([answer] if answer else [])
    if isinstance(answer, list | tuple):
        return Proposal(list[Any](answer))  # pyright: ignore[reportUnknownArgumentType]
    raise AgentError(
        f"An agent must return a Proposal, one or more orders, or None, not {repr(answer)[:40]}."
    )


def as_decision(answer: Any) -> Decision:
    if isinstance(answer, Decision):
        return answer
    proposal = as_proposal(answer)
    return Decision("ok", proposal, proposal)
