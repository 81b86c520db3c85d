"""`tradetrial sql`"""

from datetime import date
from typing import Annotated

import typer

from ....evals.formatting import moment
from ...terminal.output import JsonFlag, console, jsonable, note, print_json, show, table
from ..flags import DEFAULT_STORE, StoreFlag

_NARROWEST_COLUMN = 13
_LONGEST_CELL = 200


def sql(
    query: Annotated[
        str, typer.Argument(metavar="QUERY", description="DuckDB's SQL. Try: SHOW TABLES")
    ],
    limit: Annotated[
        int,
        typer.Option(metavar="N", ge=1, description="The most rows to show. JSON has them all."),
    ] = 100,
    store: StoreFlag = DEFAULT_STORE,
    json: JsonFlag = False,
) -> None:
    """Query every run in the store. It only reads."""
    from .... import evals

    answer = evals.sql(query, store=store)
    if json:
        print_json(answer.to_dict("records"))
        return
    headers = list(answer.columns)
    rows = [
        [_cell(each, len(answer) > 1) for each in row.values()]
        for row in answer.head(limit).to_dict("records")
    ]
    if rows and len(headers) * _NARROWEST_COLUMN > console().width and _too_wide(headers, rows):
        for row in rows:
            show(table(["", ""], zip(headers, row, strict=True)), "")
    else:
        numbers = [place for place, kind in enumerate(answer.dtypes) if kind.kind in "iuf"]
        show(table(headers, rows, right=numbers))
    if len(answer) > limit:
        note(f"{limit:,} of {len(answer):,} rows. Pass --limit or --json for more.")


def _cell(value: object, brief: bool) -> str | None:
    known = jsonable(value)
    if known is None:
        return None
    if isinstance(value, date):
        return moment(value)
    text = f"{known:.10g}" if isinstance(known, float) else str(known)
    if brief and len(text) > _LONGEST_CELL:
        return f"{text[:_LONGEST_CELL]}... ({len(text):,} characters)"
    return text


def _too_wide(headers: list[str], rows: list[list[str | None]]) -> bool:
    columns = zip(headers, *rows, strict=True)
    return sum(max(len(cell or "") for cell in column) + 2 for column in columns) > console().width
