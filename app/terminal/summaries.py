"""Runs in the terminal and as JSON, always beside the conditions under which they ran."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from ..cli.flags import DEFAULT_STORE
from .output import NOTHING, dollars, figure, moment, note, print_json, show, table

if TYPE_CHECKING:
    from rich.table import Table

    from ...evals import Record, Run

_FIGURES = {
    "Final equity": ("final_equity", ",.2f"),
    "Total return": ("total_return", "+.2%"),
    "Annual return": ("annual_return", "+.2%"),
    "Sharpe": ("sharpe", ".2f"),
    "Max drawdown": ("max_drawdown", ".2%"),
    "Alpha": ("alpha", "+.2%"),
    "Beta": ("beta", ".2f"),
    "Average exposure": ("exposure", ".0%"),
    "Trading costs": ("costs", ",.2f"),
    "Fills": ("fills", ","),
    "Closed trades": ("trades", ","),
    "Win rate": ("win_rate", ".0%"),
}


def cadence(record: "Record") -> str:
    every = record.every or NOTHING
    named = {"signal": "on a signal", "1": "every bar", NOTHING: NOTHING}
    return named.get(every, f"every {every} bars" if every.isdigit() else f"every {every}")


def span(record: "Record") -> str:
    if record.kind == "auction":
        return f"rounds 1 to {(record.last_bar - record.first_bar).days + 1:,}"
    return f"{moment(record.first_bar)} to {moment(record.last_bar)}"


def symbols(record: "Record") -> str:
    names = record.symbols.split(",")
    return ", ".join(names) if len(names) <= 5 else f"{len(names)} symbols"


def comparison(runs: Sequence["Run"], labels: Sequence[str] = ()) -> list["Table"]:
    """Runs side by side, and under them what would make their figures unlike."""
    records = [run.record for run in runs]
    labels = labels or [record.name or record.agent for record in records]
    rows = [["Status", *(record.status for record in records)]]
    for title, (key, form) in _FIGURES.items():
        if any(record.metrics.get(key) is not None for record in records):
            rows.append([title, *(figure(record.metrics.get(key), form) for record in records)])
    rows.append(["Decides", *map(cadence, records)])
    for key in ("decisions", "errors"):
        rows.append([key.title(), *(figure(record.metrics.get(key), ",") for record in records)])
    if any(record.rulebook != "none" for record in records):
        # Without these, a model whose every order was vetoed would look like one that chose cash.
        statuses = [run.decisions["status"] for run in runs]
        for status in ("tuned", "vetoed"):
            rows.append([status.title(), *(f"{(each == status).sum():,}" for each in statuses)])
    if any(record.model for record in records):
        rows.append(["Masking", *(record.masking or "no model" for record in records)])
    rows.append(["Run", *(record.run_id for record in records)])
    conditions: dict[str, Callable[[Record], str | None]] = {
        "Data": lambda record: f"{symbols(record)}, {span(record)} ({record.data})",
        "Rulebook": lambda record: record.rulebook,
        "Model": lambda record: record.model,
    }
    notes: list[tuple[str, str]] = []
    for title, read in conditions.items():
        sharing: dict[str, list[str]] = {}
        for label, record in zip(labels, records, strict=True):
            if text := read(record):
                sharing.setdefault(text, []).append(label)
        for index, (text, names) in enumerate(sharing.items()):
            whose = "" if len(names) == len(records) else f"{', '.join(names)}: "
            notes.append(("" if index else title, whose + text))
    return [table(["", *labels], rows, right=range(1, len(runs) + 1)), table(["", ""], notes)]


def as_json(run: "Run") -> dict[str, Any]:
    """The run's row, except that calls are those of this command."""
    row = run.record.row()
    del row["result"]
    row |= {
        key: json.loads(str(row[key] or "null")) for key in ("agent_settings", "settings", "mask")
    }
    row["symbols"] = run.record.symbols.split(",")
    return row | {"model_calls": run.usage.calls, "cached_calls": run.usage.cached_calls}


def spending(run: "Run") -> str:
    usage = run.usage
    return (
        f"Model calls: {usage.calls:,} made now, {usage.cached_calls:,} saved replies reused.\n"
        f"The run in all: {usage.input_tokens:,} tokens in, {usage.output_tokens:,} out, "
        f"{dollars(usage.cost_usd)}."
    )


def store_flag(store: Path) -> str:
    """What a suggested command needs in order to find the same store."""
    if store.resolve() == DEFAULT_STORE.resolve():
        return ""
    return f' --store "{store}"' if " " in str(store) else f" --store {store}"


def report(run: "Run", json_output: bool, *, stopped: bool = False) -> None:
    """Print one run, and exit non-zero unless it is `ok`."""
    if json_output:
        print_json(as_json(run))
    else:
        figures, conditions = comparison([run])
        show(figures, "", conditions, "")
        if run.record.model:
            show(spending(run))
        if run.metrics.decisions:
            show(f"See a decision: tradetrial trace {run.run_id}{store_flag(run.store.folder)}")
    exit_unless_ok(run, stopped=stopped)


def exit_unless_ok(run: "Run", *, stopped: bool = False) -> None:
    if run.status != "ok":
        verb = "failed" if run.status == "failed" else f"is {run.status}"
        note(f"Run {run.run_id} {verb}. {run.message}")
        raise typer.Exit(130 if stopped else 1)
