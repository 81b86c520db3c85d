"""`tradetrial report`"""

from pathlib import Path
from typing import Annotated

import typer

from ..flags import DEFAULT_STORE, StoreFlag, flag
from ..output import JsonFlag, print_json, show


def report(
    subject: Annotated[
        str, typer.Argument(metavar="RUN", help="A run or a suite: its id, or its name.")
    ] = "latest",
    suite: Annotated[
        bool, typer.Option("--suite", help="RUN is a suite, so `latest` is the newest suite.")
    ] = False,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The file.")] = Path("report.html"),
    against: Annotated[
        list[str] | None, flag("RUN", "A run to set beside it, in place of controls. Repeatable.")
    ] = None,
    decisions: Annotated[
        int, typer.Option(metavar="N", ge=0, help="The most decisions that get a page.")
    ] = 300,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a file that is not a report.")
    ] = False,
    store: StoreFlag = DEFAULT_STORE,
    json: JsonFlag = False,
) -> None:
    """Write a run or a suite as one HTML file, with its method."""
    from ... import evals
    from .. import viewer

    found = evals.open_suite(subject, store=store) if suite else subject
    file = viewer.report(
        found, out, against=against or (), decisions=decisions, overwrite=overwrite, store=store
    )
    print_json({"path": file, "bytes": file.stat().st_size}) if json else show(f"Wrote {file}")
