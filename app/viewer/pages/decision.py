"""A decision, from what was recalled to how the trade turned out."""

import json
from collections.abc import Iterator
from typing import Any

import pandas as pd

from ....evals.tracing import DecisionTrace, native_rows, trace
from ..figures.sketch import sketch
from ..reading import ShownRun
from ..rendering import Page, decision_address

_MOST_LATER = 50


def page(run: ShownRun, decision_id: int) -> Page:
    decision = trace(run, decision_id=decision_id)
    calls, ids = decision.model_calls, run.decisions["decision_id"]
    costs = [call.cost_usd for call in calls]
    values = {
        "run": run,
        "record": run.record,
        "decision": decision,
        "mask": decision.mask,
        "place": int(ids.searchsorted(decision_id)) + 1,
        "near": _neighbours(run, decision_id),
        "sketch": None if run.record.is_market else sketch(run, decision),
        "turns": list(_turns(decision)),
        "later_orders": _between(run.orders, decision),
        "later_rulings": _between(run.rulings[run.rulings["verdict"] != "pass"], decision),
        "input_tokens": sum(call.input_tokens or 0 for call in calls),
        "output_tokens": sum(call.output_tokens or 0 for call in calls),
        "cost": None if None in costs else sum(each or 0 for each in costs),
    }
    when = str(decision.time).removesuffix(" 00:00:00")
    return Page("decision", f"{run.title} on {when}", values)


def _neighbours(run: ShownRun, decision_id: int) -> dict[str, list[str | None]]:
    """For each kind of decision, the addresses of the one before and the one after."""
    ids, status = run.decisions["decision_id"], run.decisions["status"]
    kinds = {
        "decision": ids,
        "order": ids[ids.isin(run.orders["decision_id"].dropna())],
        "veto": ids[status == "vetoed"],
        "error": ids[status == "error"],
    }
    return {
        kind: [
            None if pd.isna(each) else decision_address(run.run_id, int(each))
            for each in (own[own < decision_id].max(), own[own > decision_id].min())
        ]
        for kind, own in kinds.items()
    }


def _between(events: pd.DataFrame, decision: DecisionTrace) -> list[dict[str, Any]]:
    """What no decision asked for, from this one until the next: a halt, or a steered strategy."""
    own = events["decision_id"].isna() & (events["time"] >= decision.time)
    own &= events["time"] < (decision.next or pd.Timestamp.max)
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
