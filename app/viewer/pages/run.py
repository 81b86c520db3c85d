"""A run: what it traded, how that went, and what the gate and the memory did along the way."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from ....evals.runs.journal import FileJournal
from ....evals.runs.result import Run
from ....evals.runs.trace import native_rows
from ....evals.suites import Evaluation, SuiteRun
from ....sim import Result
from ....sim.errors import SettingError, unknown
from ..figures.curves import equity_figure
from ..figures.parts import Figure, Window, times
from ..figures.prices import is_thinned, price_figure
from ..figures.tuning import steering_figure
from ..methods import run_method
from ..rendering import Page
from ..search import SHOWS
from ..stored_runs import ShownRun, change_stamp

MOST_ROWS = 300
_MOST_OTHERS, _MOST_REPLIES = 6, 20

Others = Mapping[str, Run | Result]


def page(
    run: ShownRun,
    symbol: str | None = None,
    window: Window = (None, None),
    others: Others | None = None,
) -> Page:
    """`others` are what the run is set against, in place of its controls."""
    stamp = change_stamp(run.store) if run.status == "running" else None
    suite = run.suite()
    member = suite and next(each for each in suite.runs if each.run_id == run.run_id)
    values: dict[str, Any] = {
        "run": run,
        "record": run.record,
        "suite": suite and suite.record,
        "member": member,
        "siblings": _siblings(suite, member),
    }
    if run.status == "running" or run.equity.empty:
        return Page("replies", run.title, values | _replies(run), stamp)
    others = _controls(run, suite, member) if others is None else others
    symbol = _chosen(run, symbol)
    values |= {
        "symbol": symbol,
        "symbols": by_activity(run),
        "others": others,
        "figures": _figures(run, symbol, window, others),
        "extent": _extent(run),
        "thinned": is_thinned(run),
        "steering": steering_figure(run),
        "trades": _trades(run),
        "decisions": native_rows(_telling(run.spoken)),
        "counts": run.decisions["status"].value_counts().to_dict(),
        "shows": SHOWS,
        "rules": _rules(run),
        "lessons": _lessons(run),
        "method": run_method(run),
    }
    return Page("run", run.title, values)


def zoomed(run: ShownRun, symbol: str | None, window: Window) -> dict[str, Figure]:
    suite = run.suite()
    member = suite and next(each for each in suite.runs if each.run_id == run.run_id)
    return _figures(run, _chosen(run, symbol), window, _controls(run, suite, member))


def by_activity(run: ShownRun) -> list[str]:
    counts = run.fills["symbol"].value_counts().to_dict()
    return sorted(run.market.symbols, key=lambda each: -counts.get(each, 0))


def _chosen(run: ShownRun, symbol: str | None) -> str:
    if symbol is not None and symbol not in run.market.symbols:
        raise SettingError(unknown("symbol", symbol, run.market.symbols))
    return symbol or by_activity(run)[0]


def _figures(run: ShownRun, symbol: str, window: Window, others: Others) -> dict[str, Figure]:
    window = window if is_thinned(run) else (None, None)
    curves = {name: each.equity for name, each in others.items()}
    return {
        "prices": price_figure(run, symbol, window),
        "equity": equity_figure({run.title: run.equity}, curves, window),
    }


def _extent(run: ShownRun) -> list[str]:
    """The charts' whole time axis, with room for a mark at each end."""
    first, last = run.equity["time"].iloc[[0, -1]]
    room = (last - first) / 100 or pd.Timedelta(days=1)
    return times([first - room, last + room])


def _siblings(suite: Evaluation | None, member: SuiteRun | None) -> list[SuiteRun]:
    """The other samples of the same agent on the same prices."""
    if suite is None or member is None:
        return []
    place = member.name, member.market, member.period
    return [each for each in suite.runs if (each.name, each.market, each.period) == place][:30]


def _controls(run: ShownRun, suite: Evaluation | None, member: SuiteRun | None) -> Others:
    found: dict[str, Run | Result] = {}
    for each in suite.runs if suite and member else ():
        beside = member and (each.market, each.period) == (member.market, member.period)
        if beside and each.role == "control" and each.run_id not in (None, run.run_id):
            record = run.store.record(each.run_id or "")
            if record and record.status == "ok" and len(found) < _MOST_OTHERS:
                found[each.name] = Run(record, run.store)
    return found or run.controls


def _replies(run: ShownRun) -> dict[str, Any]:
    """Until a run stores its tables, its journal is all there is."""
    entries = [each for each in FileJournal(run.store, run.run_id).entries() if not each.abilities]
    numbered = list(enumerate(entries, 1))
    return {
        "spent": run.record.killed(entries),
        "replies": numbered[: -_MOST_REPLIES - 1 : -1],
        "count": len(entries),
    }


def _telling(spoken: pd.DataFrame) -> pd.DataFrame:
    """As many as a page lists: errors and vetoes before the rest, and earlier before later."""
    plain = ~spoken["status"].isin(["error", "vetoed"])
    return spoken.loc[plain.sort_values(kind="stable").index[:MOST_ROWS]].sort_index()


def _trades(run: ShownRun) -> list[dict[str, Any]]:
    """Both ends, since the largest gains may all be larger than any loss."""
    ranks, half = run.trades["pnl"].rank(method="first"), MOST_ROWS // 2
    trades = run.trades[(ranks <= half) | (ranks > len(ranks) - half)]
    first = run.fills.drop_duplicates("trade_id").set_index("trade_id")["order_id"]
    entries = run.orders.set_index("order_id").loc[first[trades["trade_id"]]]
    return native_rows(trades.assign(decision_id=run.behind(entries)))


def _rules(run: ShownRun) -> list[dict[str, Any]]:
    """A tune has a row for each field that it changed, and counts once."""
    rulings = run.rulings.drop_duplicates(["time", "step", "rule", "symbol", "verdict"])
    rules: dict[str, dict[str, Any]] = {}
    counts: Any = rulings.groupby(["rule", "verdict"], sort=False).size().to_dict()
    for (rule, verdict), count in counts.items():
        row = rules.setdefault(rule, {"rule": rule, "pass": 0, "tune": 0, "veto": 0, "halt": 0})
        row[verdict] = count
    rows = [row | {"fired": row["tune"] + row["veto"] + row["halt"]} for row in rules.values()]
    # The gate is no rule, and signs the orders that it passes unasked.
    rows = [row for row in rows if row["fired"] or row["rule"] != "gate"]
    return sorted(rows, key=lambda row: -row["fired"])


def _lessons(run: ShownRun) -> list[dict[str, Any]]:
    """The latest reflections that changed something, each with all that it did."""
    rows = run.memories[(run.memories["kind"] == "lesson") & (run.memories["event"] != "recalled")]
    changed = rows.loc[rows["event"] != "kept", "decision_id"].unique()[-MOST_ROWS:]
    rows = rows[rows["decision_id"].isin(changed)]
    reflections: dict[int, dict[str, Any]] = {}
    for row in native_rows(rows):
        number = row["decision_id"]
        time = run.equity["time"].iloc[min(number, len(run.equity) - 1)]
        reflections.setdefault(number, {"decision_id": number, "time": time, "rows": []})
        reflections[number]["rows"].append(row)
    return list(reflections.values())
