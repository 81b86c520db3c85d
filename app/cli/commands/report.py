"""`tradetrial report`"""

from pathlib import Path
from typing import Annotated

import typer

from ...terminal.output import JsonFlag, print_json, show
from ..flags import DEFAULT_STORE, StoreFlag, flag


def report(
    subject: Annotated[
        str, typer.Argument(metavar="RUN", description="A run or a suite: its id, or its name.")
    ] = "latest",
    suite: Annotated[
        bool,
        typer.Option("--suite", description="RUN is a suite, so `latest` is the newest suite."),
    ] = False,
    out: Annotated[Path, typer.Option(metavar="FILE", description="The file.")] = Path(
        "report.html"
    ),
    against: Annotated[
        list[str] | None, flag("RUN", "A run to set beside it, in place of controls. Repeatable.")
    ] = None,
    decisions: Annotated[
        int, typer.Option(metavar="N", ge=0, description="The most decisions that get a page.")
    ] = 300,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", description="Replace a file that is not a report.")
    ] = False,
    store: StoreFlag = DEFAULT_STORE,
    json: JsonFlag = False,
) -> None:
    """Write a run or a suite as one HTML file, with its method."""
    from .... import evals
    from ... import viewer

    found = subject
    if suite or subject == "latest":
        found = (evals.open_suite if suite else evals.open_run)(subject, store=store)
    file = viewer.report(
        found, out, against=against or (), decisions=decisions, overwrite=overwrite, store=store
    )
    if json:
        print_json({"path": file, "bytes": file.stat().st_size})
    elif isinstance(found, evals.Run):
        # After a suite, the latest run is whichever happened to end last.
        who = ", ".join(filter(None, [found.name or found.record.agent, found.record.model]))
        show(f"Wrote {file}, of run {found.run_id} ({who}). For a suite, add --suite.")
    else:
        show(f"Wrote {file}")
