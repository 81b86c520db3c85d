"""A decision, from what was recalled to how the trade turned out."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from ....evals.formatting import moment
from ....evals.runs.trace import DecisionTrace, native_rows, trace
from ..figures.sparkline import sketch
from ..rendering import Page, decision_address
from ..stored_runs import ShownRun

_MOST_LATER = 50


def page(run: ShownRun, decision_id: int, about: str = "") -> Page:
    """`about` is the symbol that the reader came for, in a decision about many."""
    decision = _led_by(trace(run, decision_id=decision_id), about)
    calls, ids = decision.model_calls, run.decisions["decision_id"]
    costs = [call.cost_usd for call in calls]
    values = {
        "run": run,
        "record": run.record,
        "decision": decision,
        "mask": decision.mask,
        "place": int(ids.searchsorted(decision_id)) + 1,
        "near": _neighbours(run, decision_id),
        "sketch": None if run.record.kind == "auction" else sketch(run, decision, about),
        "turns": list(_turns(decision)),
        "later_orders": _between(run.unasked[0], decision),
        "later_rulings": _between(run.unasked[1], decision),
        "input_tokens": sum(call.input_tokens or 0 for call in calls),
        "output_tokens": sum(call.output_tokens or 0 for call in calls),
        "cost": None if None in costs else sum(each or 0 for each in costs),
    }
    title = decision.title if decision.in_market else f"{run.title} on {moment(decision.time)}"
    return Page("decision", title, values)


def _led_by(decision: DecisionTrace, symbol: str) -> DecisionTrace:
    def led(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return sorted(rows, key=lambda each: each.get("symbol") != symbol)

    def said(proposal: dict[str, Any] | None) -> dict[str, Any] | None:
        return proposal and proposal | {"orders": led(proposal["orders"])}

    if not symbol:
        return decision
    return replace(
        decision,
        proposal=said(decision.proposal),
        approved=said(decision.approved),
        rulings=sorted(decision.rulings, key=lambda each: each.symbol != symbol),
        orders=led(decision.orders),
        fills=led(decision.fills),
        trades=led(decision.trades),
    )


def _neighbours(run: ShownRun, decision_id: int) -> dict[str, list[str | None]]:
    """For each kind of decision, the addresses of the one before and the one after."""
    near: dict[str, list[str | None]] = {}
    for kind, ids in run.stops.items():
        places = ids.searchsorted(decision_id) - 1, ids.searchsorted(decision_id, "right")
        near[kind] = [
            decision_address(run.run_id, int(ids[each])) if 0 <= each < len(ids) else None
            for each in places
        ]
    return near


def _between(events: pd.DataFrame, decision: DecisionTrace) -> list[dict[str, Any]]:
    """From this decision until the next."""
    own = events["time"].between(decision.time, decision.next or pd.Timestamp.max, "left")
    return native_rows(events[own].head(_MOST_LATER))


def _turns(decision: DecisionTrace) -> Iterator[dict[str, Any]]:
    """Model calls and tool calls in order. A call's `repeated` messages were in its last one."""
    sent: dict[str, list[Any]] = {}
    uses = [(each.step, {"tool": each}) for each in decision.tool_calls]
    calls: list[tuple[int, dict[str, Any]]] = []
    for call in decision.model_calls:
        messages: list[Any] = json.loads(call.prompt)
        earlier, sent[call.node] = sent.get(call.node, []), messages
        if earlier and messages[: len(earlier)] == earlier:
            later = [n for n in range(len(earlier), len(messages)) if _is_users(messages[n])]
            repeated = later[0] if later else len(messages)
        else:
            repeated = len(messages) - 1
        asked = json.loads(call.tool_calls or "[]")
        turn = {"call": call, "messages": messages, "repeated": repeated, "asked": asked}
        calls.append((call.step or 0, turn))
    return (turn for _, turn in sorted([*calls, *uses], key=lambda each: each[0]))


def _is_users(message: dict[str, Any]) -> bool:
    return message.get("role") == "user"
