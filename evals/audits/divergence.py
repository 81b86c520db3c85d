"""The first place at which two executions of a plan differ."""

import difflib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd

from ...sim.times import Times
from ..whatifs.table_comparison import differing_cell

_SHOWN = 200


@dataclass(frozen=True)
class Divergence:
    """The first row of a table that differs: what it is, who made it, and its two versions."""

    time: datetime
    rank: float
    """Within one bar, what comes earlier may have caused what comes later."""
    what: str
    source: str
    was: str
    now: str


Tables = Callable[[str], pd.DataFrame]
"""Gives an execution's table by its name."""

# A table's columns, what a row is, and who made it.
_WATCHED: dict[str, tuple[tuple[str, ...] | None, str, str]] = {
    "fills": (None, "a fill", "the costs or the prices"),
    "memories": (("kind", "event", "text"), "a memory", "the memory"),
    "tool_calls": (("tool", "arguments", "result"), "the result of a tool", "the tool {tool}"),
    "model_calls": (("node", "prompt", "settings"), "a prompt", "the node {node}"),
    "decisions": (("proposal",), "a proposal", "the agent's own code"),
    "rulings": (("rule", "verdict", "to_value", "reason"), "a ruling", "the rule {rule}"),
    "orders": (None, "an order", "the agent's own code"),
    "equity": (("equity",), "the equity", "the costs or the prices"),
}


def first_divergence(old: Tables, new: Tables, times: Times) -> Divergence | None:
    """The first difference between two executions. `times` are those of the run's bars."""
    found = _divergences(old, new, times)
    return min(found, key=lambda each: (each.time, each.rank), default=None)


def up_to(tables: Tables, time: np.datetime64, bar: int) -> Tables:
    """What an execution had done by the close of a bar. How its orders ended may come later."""

    def table(name: str) -> pd.DataFrame:
        rows = tables(name)
        done = rows["time"] <= time if "time" in rows else rows["decision_id"].fillna(0) <= bar
        later = ["status", "filled", "reason"] if name == "orders" else []
        return rows[done].drop(columns=later).reset_index(drop=True)

    return table


def _divergences(old: Tables, new: Tables, times: Times) -> Iterator[Divergence]:
    for rank, (name, (columns, what, source)) in enumerate(_WATCHED.items()):
        tables = [side(name) for side in (old, new)]
        if not any(map(len, tables)):
            continue
        if name == "model_calls":
            tables = [each[each["decision_id"].notna()] for each in tables]
        cell = differing_cell(*(each[list(columns or each.columns)] for each in tables))
        if cell is None and len(tables[0]) == len(tables[1]):
            continue
        at, column = cell or (min(map(len, tables)), None)
        rows = [each.iloc[at] if at < len(each) else None for each in tables]
        row = min((each for each in rows if each is not None), key=lambda r: _time(r, times))
        texts = ["nothing" if each is None else _text(each, column, columns) for each in rows]
        # Tools and prompts take turns within a decision, so their steps say which came first.
        step = 2 + row["step"] / 1000 if name in ("tool_calls", "model_calls") else rank
        if name == "memories" and row["decision_id"] and row["event"] not in ("formed", "recalled"):
            step = 3.5  # A reflection writes its lessons after its prompt.
        yield Divergence(
            _time(row, times), step, what, source.format_map(row), *_differing_lines(*texts)
        )


def _time(row: pd.Series, times: Times) -> datetime:
    time = row["time"] if "time" in row else times[int(row["decision_id"])]
    return pd.Timestamp(time).to_pydatetime()


def _text(row: pd.Series, column: str | None, columns: tuple[str, ...] | None) -> str:
    if column == "prompt":
        return "\n".join(str(message.get("content")) for message in json.loads(row[column]))
    if column is None:
        return ", ".join(str(each) for each in row[list(columns or row.index)].dropna())
    if pd.isna(row[column]):
        return "nothing"
    return row[column] if isinstance(row[column], str) else f"{column} {row[column]}"


def _differing_lines(was: str, now: str) -> tuple[str, str]:
    """The first lines that differ, from a little before where they part."""
    old, new = was.splitlines(), now.splitlines()
    for kind, a, a_end, b, b_end in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if kind != "equal":
            was, now = ("".join(each[:1]) or "nothing" for each in (old[a:a_end], new[b:b_end]))
            break
    same = next((at for at, (x, y) in enumerate(zip(was, now, strict=False)) if x != y), 0)
    start = max(0, same - _SHOWN // 2)
    return was[start : start + _SHOWN], now[start : start + _SHOWN]
