"""`tradetrial trace`"""

from typing import Annotated

import typer

from ...terminal.decisions import render
from ...terminal.output import JsonFlag, print_json, show
from ..flags import DEFAULT_STORE, RunArgument, StoreFlag, flag
from ..flags.values import count


def trace(
    run: RunArgument = "latest",
    at: Annotated[str | None, flag("DATE", "The decision of that day, or the last before.")] = None,
    trade: Annotated[
        str | None, flag("worst|best|N", "The decision that opened this trade.")
    ] = None,
    decision_id: Annotated[int | None, flag("N", "The decision with this number.", count)] = None,
    round: Annotated[int | None, flag("N", "In a market, the round.", count)] = None,
    trader: Annotated[str | None, flag("NAME", "In a market, the trader: value-1.")] = None,
    full: Annotated[
        bool,
        typer.Option("--full", description="Show instructions, examples and long texts whole."),
    ] = False,
    store: StoreFlag = DEFAULT_STORE,
    json: JsonFlag = False,
) -> None:
    """Show one decision: what was seen and said, and what came of it."""
    from .... import evals

    found = evals.trace(
        run, at, trade=trade, decision_id=decision_id, round=round, trader=trader, store=store
    )
    print_json(found) if json else show(*render(found, full=full))
