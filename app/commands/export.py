"""`tradetrial export`"""

from pathlib import Path
from typing import Annotated

import typer

from ..flags import DEFAULT_STORE, StoreFlag, flag
from ..output import JsonFlag, print_json, show, table


def export(
    runs: Annotated[
        list[str] | None, typer.Argument(metavar="[RUN]...", help="By default, every run.")
    ] = None,
    out: Annotated[
        Path | None, flag("PATH", "A DuckDB file, or a folder. [default: export.duckdb or export]")
    ] = None,
    format: Annotated[str | None, flag("KIND", "duckdb, parquet or csv. [default: duckdb]")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace files.")] = False,
    store: StoreFlag = DEFAULT_STORE,
    json: JsonFlag = False,
) -> None:
    """Write runs out as one DuckDB file, or as Parquet or CSV files."""
    from ... import evals

    out = out or Path("export.duckdb" if format in (None, "duckdb") else "export")
    rows = evals.export(out, runs or (), format=format, overwrite=overwrite, store=store)
    if json:
        print_json({"path": out, "rows": rows})
    else:
        counts = [(name, f"{count:,}") for name, count in rows.items()]
        show(table(["Table", "Rows"], counts, right=[1]), "", f"Wrote {out}")
