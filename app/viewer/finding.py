"""Finding decisions by their words, their fate or their symbol, in one run or in many."""

import json
from collections.abc import Iterable
from typing import Any, Literal

from pydantic import BaseModel, Field

from ...evals.store import VIEWS, Store
from ...evals.store.parquet import database, nulls, pattern

Show = Literal["all", "orders", "tuned", "vetoed", "error", "worst", "best"]

SHOWS: dict[Show, str] = {
    "all": "All",
    "orders": "With an order",
    "tuned": "Tuned",
    "vetoed": "Vetoed",
    "error": "Errors",
    "worst": "Worst trades",
    "best": "Best trades",
}
PAGE_ROWS = 50


class Search(BaseModel, frozen=True):
    q: str = Field("", max_length=500)
    """Words that must all be in the reasoning, the error or the model's thinking."""
    show: Show = "all"
    symbol: str = ""
    rule: str = ""
    """A rule that did more than pass."""
    run: str = ""
    suite: str = ""
    page: int = Field(1, ge=1, le=1_000_000)


def find(store: Store, run_ids: Iterable[str], search: Search) -> tuple[int, list[dict[str, Any]]]:
    """How many decisions or trades match, and one page of them, in the order of `run_ids`."""
    ids = list(run_ids)

    def table(name: str) -> str:
        files = (store.root / run_id / "tables" / f"{name}.parquet" for run_id in ids)
        listed = ", ".join(pattern(file) for file in files if file.exists())
        read = f"read_parquet([{listed}], union_by_name = true, hive_partitioning = false)"
        return f"({nulls(VIEWS[name])}{f' UNION ALL BY NAME FROM {read}' if listed else ''})"

    def among(name: str, test: str = "true") -> str:
        rows = f"{table(name)} o WHERE o.run_id = d.run_id AND o.decision_id = d.decision_id"
        return f"EXISTS (FROM {rows} AND {test})"

    values: dict[str, Any] = {"ids": ids}
    source, extra, text = f"{table('decisions')} d", "", "coalesce(d.error, d.reasoning)"
    tests = ["(d.proposal IS NOT NULL OR d.error IS NOT NULL)"]
    order = "list_position($ids::VARCHAR[], d.run_id), d.decision_id"
    if by_trade := search.show in ("worst", "best"):
        # A strategy that a model steers trades between decisions, under the last one.
        source = f"""(
            SELECT t.*, coalesce(d.time, t.entry_time - INTERVAL 1 MICROSECOND) AS opened
            FROM {table("trades")} t LEFT JOIN {source}
            ON d.run_id = t.run_id AND d.decision_id = t.entry_decision_id
        ) t ASOF JOIN {source} ON t.run_id = d.run_id AND t.opened >= d.time"""
        extra, tests = ", t.symbol, t.pnl, t.return_pct", ["true"]
        order = f"t.pnl {'DESC' if search.show == 'best' else ''}, {order}"
    elif search.show == "orders":
        tests.append(among("orders"))
    elif search.show != "all":
        tests, values["status"] = ["d.status = $status"], search.show
    if words := search.q.split():
        thoughts = "SELECT run_id, decision_id, string_agg(reasoning, ' ') AS thinking"
        thoughts += f" FROM {table('model_calls')} WHERE reasoning IS NOT NULL GROUP BY ALL"
        source += f" LEFT JOIN ({thoughts}) c ON c.run_id = d.run_id"
        source += " AND c.decision_id = d.decision_id"
        text += ", c.thinking"
        values |= {f"word{n}": word for n, word in enumerate(words)}
        said = f"lower(concat_ws(' ', {text}))"
        tests += [f"contains({said}, lower($word{n}))" for n in range(len(words))]
    if search.symbol:
        values["symbol"] = search.symbol.strip()
        same = "lower({}.symbol) = lower($symbol)"
        if by_trade:
            tests.append(same.format("t"))
        else:
            values["named"] = f'"symbol": {json.dumps(values["symbol"], ensure_ascii=False)}'
            proposed = "contains(lower(d.proposal), lower($named))"
            tests.append(f"({proposed} OR {among('orders', same.format('o'))})")
    if search.rule:
        values["rule"] = search.rule
        tests.append(among("rulings", "o.rule = $rule AND o.verdict != 'pass'"))
    query = f"""
        SELECT count(*) OVER () AS total, d.run_id, d.decision_id, d.time, d.status, d.proposal,
            concat_ws(' Thinking: ', {text}) AS text {extra}
        FROM {source} WHERE {" AND ".join(tests)}
        ORDER BY {order} LIMIT {PAGE_ROWS} OFFSET {(search.page - 1) * PAGE_ROWS}"""
    with database() as connection:
        answer = connection.execute(query, values)
        names = [column[0] for column in answer.description]
        rows = [dict(zip(names, row, strict=True)) for row in answer.fetchall()]
    return rows[0]["total"] if rows else 0, rows
