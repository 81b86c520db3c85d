"""What a model that steers a strategy chose, over time."""

import json
from typing import Any

import pandas as pd

from ...terminal.output import moment
from ..rendering import decision_address
from ..stored_runs import ShownRun
from .parts import SERIES, Figure, Trace, axis, figure, label, marks, time_axis

_MOST_LANES = 8


def steering_figure(run: ShownRun) -> Figure | None:
    """A lane for the regime, the strategy and each parameter, as the gate approved them."""
    # After an error the strategy goes on as it was, which the model did not choose.
    spoken = run.spoken[run.spoken["status"] != "error"]
    spoken = spoken[spoken["approved"].str.contains('"strategy": ', regex=False, na=False)]
    lanes: dict[str, list[tuple[Any, int, Any]]] = {}
    for time, number, text in spoken[["time", "decision_id", "approved"]].itertuples(index=False):
        approved = json.loads(text)
        values = {key: approved.get(key) for key in ("regime", "strategy")}
        for name, value in (values | approved.get("parameters", {})).items():
            if value is not None:
                lanes.setdefault(name, []).append((time, number, value))
    varied = {name: rows for name, rows in lanes.items() if len({str(r[2]) for r in rows}) > 1}
    # Parameters of different strategies share names, and do not make one line.
    if "strategy" in varied:
        lanes = {name: rows for name, rows in lanes.items() if name in ("regime", "strategy")}
    else:
        lanes = varied or {name: rows for name, rows in lanes.items() if name == "strategy"}
    if not lanes:
        return None
    traces: list[Trace] = []
    layout: dict[str, Any] = {}
    count = min(len(lanes), _MOST_LANES)
    for lane, (name, rows) in zip(range(count), lanes.items(), strict=False):
        moments, numbers, values = zip(*rows, strict=True)
        key, colour = str(lane + 1) if lane else "", SERIES[lane % len(SERIES)]
        ticks: dict[str, Any] = {"nticks": 3}
        heights: Any = values
        if any(isinstance(each, str) for each in values):
            heights, kinds = pd.factorize(pd.Series(values).astype(str), sort=True)
            ticks = {"tickvals": [*range(len(kinds))], "ticktext": [*map(label, kinds)]}
            ticks["range"] = [-0.5, len(kinds) - 0.5]
        labels = [label(f"{moment(time)}: {name} {value}") for time, _, value in rows]
        addresses = [decision_address(run.run_id, each) for each in numbers]
        trace = marks(name, moments, heights, labels, addresses, color=colour, size=8)
        steps = {"mode": "lines+markers", "line": {"shape": "hv", "color": colour, "width": 1.5}}
        traces.append(trace | steps | {"yaxis": f"y{key}"})
        top = 1 - lane / count
        layout[f"yaxis{key}"] = axis(name, (max(0, top - 0.86 / count), top), **ticks)
    across = time_axis(traces[-1]["yaxis"])
    return figure(traces, 60 + 100 * count, xaxis=across, showlegend=False, **layout)
