"""`tradetrial market`"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated

import typer

from ...progress import progress_line
from ...terminal.auction import report
from ...terminal.output import JsonFlag, note, print_json, show
from ..flags import DEFAULT_STORE, DryRunFlag, ModelFlags, StoreFlag, flag, grouped
from .run import describe_estimate

if TYPE_CHECKING:
    from ....evals.auction.plan import MarketKeywords


@dataclass(frozen=True)
class _MarketModelFlags(ModelFlags):
    role_model: Annotated[
        list[str] | None,
        flag("TEAM=MODEL", "A team's own model or setting: value=local, value.temperature=1."),
    ] = None
    seed: Annotated[str | None, flag("N", "Of dividends, ties and rule traders.")] = None


@grouped
def market(
    file: Annotated[
        str | None,
        typer.Argument(
            metavar="FILE", description="A YAML file, or the ready market on a preset: ssw or flat."
        ),
    ] = None,
    rounds: Annotated[str | None, flag("N", "Rounds of trading. [default: 15]")] = None,
    repeats: Annotated[str | None, flag("N", "Runs, each with its own luck.")] = None,
    name: Annotated[str | None, flag("TEXT", "A name to find the run by.")] = None,
    dry_run: DryRunFlag = False,
    store: StoreFlag = DEFAULT_STORE,
    json: JsonFlag = False,
    *,
    models: _MarketModelFlags,
) -> None:
    """Let agents trade with each other and set the price. The same command resumes it.

    A flag replaces the file's key of the same name.
    """
    from .... import evals

    asked, max_cost = replace(models, seed=None).arguments(), models.budget()
    keys: MarketKeywords = {
        "rounds": rounds,
        "repeats": repeats,
        "name": name,
        "seed": models.seed,
        "model": asked["model"],
        "roles": asked["roles"] or None,
    }
    if dry_run:
        estimate = evals.dry_run_market(file, store=store, **keys)
        print_json(estimate) if json else show(describe_estimate(estimate))
        return
    try:
        with progress_line() as progress:
            held = evals.market(file, max_cost=max_cost, store=store, progress=progress, **keys)
    except evals.RunStopped as stop:
        report(stop.run, json, stopped=True)
    else:
        if models.model and not held.record.model:
            note("Note: no trader asks a model, so --model was not used.")
        elif file is None and not held.record.model:
            note("Note: only rule traders took part. With --model, five LLM personas join them.")
        report(held, json)
