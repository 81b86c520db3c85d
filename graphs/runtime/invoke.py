"""Running a graph: a copy for each run, whose nodes note where the decision has got to."""

import copy
import functools
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from ...agents.models import guard
from ...agents.trace import Step
from ...sim.errors import AgentError, TradetrialError
from ...sim.tracebacks import explain, locate
from ...tools.prompt_format import shorten
from ..context import PLACE, Context
from ..state import TradingState

MOST_STEPS = 200

_NODE = "tradetrial_node"


def rebuilt(graph: Any, memo: dict[int, Any] | None = None, context_schema: Any = None) -> Any:
    """The graph with traced nodes, and with its own copy of each node that is an object.

    A checkpointer or a cache would carry answers from one decision to the next, so they are left.
    """
    if not hasattr(graph, "builder"):
        raise AgentError("An agent's graph must be a compiled StateGraph.")
    memo = {} if memo is None else memo
    builder = copy.copy(graph.builder)
    builder.context_schema = context_schema or builder.context_schema
    builder.nodes = {
        name: replace(node, runnable=_node(node.runnable, memo))
        for name, node in builder.nodes.items()
    }
    builder.branches = {
        start: {key: way._replace(path=_own(way.path, memo)) for key, way in ways.items()}
        for start, ways in builder.branches.items()
    }
    store = graph.store and copy.copy(graph.store)
    if hasattr(store, "_data"):
        store._data = copy.deepcopy(graph.store._data)
    return builder.compile(name=graph.name, store=store).with_config(graph.config or {})


def _own(runnable: Any, memo: dict[int, Any]) -> Any:
    """A function that LangGraph has wrapped, with a copy of the object behind it, if any."""
    runnable, function = copy.copy(runnable), getattr(runnable, "func", None)
    owner = getattr(function, "__self__", function)
    if function and not type(owner).__module__.startswith(("langgraph.", "langchain")):
        try:
            runnable.func = copy.deepcopy(function, memo)
        except (TypeError, copy.Error) as error:
            problem = f"Each run needs its own copy of the node {runnable.name}, but: {error}."
            raise locate(AgentError(f"{problem} Make that part in the node."), function) from None
    return runnable


def _node(runnable: Any, memo: dict[int, Any]) -> Any:
    from langchain_core.runnables import RunnableLambda

    if hasattr(runnable, "func_accepts") and runnable.func:
        runnable = _own(runnable, memo)
        # LangGraph's async door leads to the function as it was, so it is pointed here too.
        runnable.func = _traced(runnable.func)
        runnable.afunc = _in_a_thread(runnable.func)
        return runnable
    inner = rebuilt(runnable, memo) if hasattr(runnable, "builder") else runnable
    return RunnableLambda(_traced(inner.invoke), name=getattr(runnable, "name", None))


def _in_a_thread(function: Callable[..., Any]) -> Any:
    from langchain_core.runnables.config import run_in_executor

    return functools.partial(run_in_executor, None, function)


def _traced(function: Callable[..., Any]) -> Callable[..., Any]:
    from langgraph.config import get_config
    from langgraph.runtime import get_runtime

    def node(state: Any, **injected: Any) -> Any:
        metadata: Any = get_config().get("metadata")
        name, path, outer = metadata["langgraph_node"], metadata["langgraph_path"], PLACE.get(None)
        # Copies of a node that `Send` started run side by side, and must not share their samples.
        name += f"[{path[1]}]" if path[0] == "__pregel_push" else ""
        here = (f"{outer[0]}/{name}", outer[1]) if outer else (name, metadata["langgraph_step"] - 1)
        context: Context = get_runtime(Context).context
        with _visiting(context, *here):
            update = function(state, **injected)
            if is_tool_node:
                context.note_tool_messages(state, update)
        return update

    is_tool_node = hasattr(getattr(function, "__self__", None), "tools_by_name")
    return node


@contextmanager
def _visiting(context: Context, node: str, step: int) -> Generator[None]:
    token, started = PLACE.set((node, step)), time.perf_counter()
    try:
        yield
    except Exception as error:
        setattr(error, _NODE, getattr(error, _NODE, node))
        raise
    finally:
        PLACE.reset(token)
    context.steps.append(Step(context.view.bar, step, node, time.perf_counter() - started))


@contextmanager
def _deciding() -> Generator[None]:
    try:
        with guard():
            yield
    except TradetrialError:
        raise
    except Exception as error:
        node = getattr(error, _NODE, None)
        raise explain(error, f"The node {node}" if node else "The graph") from error


def invoke(
    graph: Any, context: Context, start: TradingState, callbacks: Sequence[Any], in_turn: bool
) -> TradingState:
    """A rebuilt graph's last state. With `in_turn`, its branches run one after another."""
    from langchain_core.exceptions import OutputParserException
    from langgraph.errors import GraphRecursionError

    config: dict[str, Any] = {"recursion_limit": MOST_STEPS}
    if callbacks:
        config |= {"callbacks": list(callbacks), "metadata": {"decision_id": context.view.bar}}
    if in_turn:
        config["max_concurrency"] = 1
    with _deciding():
        try:
            # `graph.invoke` would also assemble each node's update, for nobody.
            states = graph.stream(start, config, context=context, stream_mode="values")
            return [start, *states][-1]
        except OutputParserException as error:
            # The reply is saved, so a run that stopped at it could never get past it.
            cause = shorten(str(error).partition("For troubleshooting")[0], 200)
            return {"error": f"The reply is unusable: it could not be parsed ({cause})."}
        except GraphRecursionError:
            raise AgentError(
                f"The graph took over {MOST_STEPS} steps for one decision. Bound its loops."
            ) from None


def is_one_line(graph: Any) -> bool:
    """Whether a built-in design visits one node at a time, each with one way on or its own pick."""
    wiring = graph.builder
    return not (
        wiring.branches or wiring.waiting_edges or len(dict(wiring.edges)) < len(wiring.edges)
    )


def walk(graph: Any, context: Context, start: TradingState) -> TradingState:
    """As `invoke`, for a design that `is_one_line`, by calling its nodes along its edges.

    LangGraph's scheduler would be over half the cost of a decision whose replies are all saved.
    """
    from langgraph.runtime import Runtime

    state, runtime, onward = start.copy(), Runtime(context=context), dict(graph.builder.edges)
    name, step = onward["__start__"], 0
    with _deciding():
        while name != "__end__":
            with _visiting(context, name, step):
                said: Any = graph.builder.nodes[name].runnable.func(state, runtime=runtime)
            picked = hasattr(said, "goto")
            state.update(said.update if picked else said)
            name, step = said.goto if picked else onward[name], step + 1
    return state
