"""What counts as an agent."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol, cast

from .errors import AgentError
from .proposals import Decision, Proposal, ProposedOrder
from .signals import SignalStrategy
from .view import View, propose

Answer = Proposal | Decision | ProposedOrder | Iterable[ProposedOrder] | None
"""None, like an empty proposal, holds."""

Decide = Callable[[View], Answer]

_SEVERAL = list, tuple, Iterator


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


def _copies(orders: Any) -> list[ProposedOrder]:
    if orders is None or isinstance(orders, ProposedOrder):
        orders = [orders] if orders else []
    elif not isinstance(orders, _SEVERAL):
        raise AgentError(
            "An agent must return a Proposal, one or more orders, or None,"
            f" not {repr(orders)[:40]}."
        )
    copies: list[ProposedOrder] = []
    for order in cast("Iterable[object]", orders):
        copies.append(order.copy() if isinstance(order, ProposedOrder) else ProposedOrder.of(order))
    return copies


def as_proposal(answer: Any) -> Proposal:
    """An answer as a proposal of its own, which stays as it is if the agent reuses its objects."""
    if not isinstance(answer, Proposal):
        return Proposal(_copies(answer))
    return answer.with_orders(_copies(answer.orders))


def as_decision(answer: Any) -> Decision:
    if isinstance(answer, Decision):
        return answer
    proposal = as_proposal(answer)
    return Decision("ok", proposal, proposal)
