"""`tradetrial delete`"""

from typing import Annotated

import typer

from ...terminal.output import JsonFlag, print_json, show
from ..flags import DEFAULT_STORE, StoreFlag


def delete(
    runs: Annotated[list[str], typer.Argument(metavar="RUN", description="Ids, names, or latest.")],
    yes: Annotated[
        bool,
        typer.Option("--yes", "-y", description="Delete even runs that hold a model's replies."),
    ] = False,
    store: StoreFlag = DEFAULT_STORE,
    json: JsonFlag = False,
) -> None:
    """Delete runs, with their saved replies."""
    from .... import evals

    found = [evals.open_run(run, store=store) for run in runs]
    if not yes and (dear := [run for run in found if run.record.model]):
        raise typer.TyperException(
            f"Run {dear[0].run_id} holds replies of {dear[0].record.model}, which would have to "
            "be asked for again. Pass --yes to delete it."
        )
    deleted = evals.delete(*found)
    print_json({"deleted": deleted}) if json else show(f"Deleted {', '.join(deleted)}.")
