"""`tradetrial replay`"""

from typing import Annotated

from ..flags import DEFAULT_STORE, RunArgument, StoreFlag, flag
from ..output import JsonFlag, note
from ..progress import progress_line
from ..summaries import report


def replay(
    run: RunArgument = "latest",
    agent: Annotated[
        str | None, flag("FILE.py:NAME", "Your own agent, if its file has moved or was not kept.")
    ] = None,
    rulebook: Annotated[
        str | None, flag("FILE", "Its rulebook, if that has your own rules.")
    ] = None,
    store: StoreFlag = DEFAULT_STORE,
    json: JsonFlag = False,
) -> None:
    """Execute a run again offline, and check that it comes out the same."""
    from ... import evals

    with progress_line() as progress:
        again = evals.replay(run, agent=agent, rulebook=rulebook, store=store, progress=progress)
    note(f"Run {again.run_id} came out the same: every decision, order and fill.")
    report(again, json)
