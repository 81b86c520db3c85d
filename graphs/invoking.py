"""Running a graph for one decision."""

import time
from collections.abc import Sequence
from typing import Any

from ..agents.loading import explain
from ..agents.models import guard
from ..agents.trace import Step
from ..sim.errors import AgentError, TradetrialError
from .context import Context
from .state import TradingState

MOST_STEPS = 200


def invoke(
    graph: Any, context: Context, start: TradingState, steps: list[Step], callbacks: Sequence[Any]
) -> TradingState:
    """The graph's last state. Each node that it visits is added to `steps`."""
    from langgraph.errors import GraphRecursionError

    config: dict[str, Any] = {"recursion_limit": MOST_STEPS}
    if callbacks:
        config |= {"callbacks": list(callbacks), "metadata": {"decision_id": context.view.bar}}
    state, started, name = start, dict[str, float](), "the graph"
    try:
        with guard():
            modes = ["debug", "values"]
            for mode, event in graph.stream(start, config, context=context, stream_mode=modes):
                if mode == "values":
                    state = event
                elif event["type"] == "task":
                    started[event["payload"]["id"]], name = (
                        time.perf_counter(),
                        event["payload"]["name"],
                    )
                elif event["type"] == "task_result":
                    seconds = time.perf_counter() - started[event["payload"]["id"]]
                    steps.append(
                        Step(context.view.bar, event["step"] - 1, event["payload"]["name"], seconds)
                    )
    except GraphRecursionError:
        raise AgentError(
            f"The graph took over {MOST_STEPS} steps for one decision. Bound its loops."
        ) from None
    except (TradetrialError, OSError):
        raise
    except Exception as error:
        raise explain(error, f"The node {name}") from error
    return state
