"""`tradetrial fork`"""

from typing import Annotated

from ...progress import progress_line
from ...terminal.backtest import changes, comparison, report
from ...terminal.output import JsonFlag, show
from ...terminal.summaries import spending, store_flag
from ..flags import DEFAULT_STORE, ModelFlags, RunArgument, StoreFlag, flag, grouped
from ..flags.values import nested

Text = str | None


@grouped
def fork(
    *,
    run: RunArgument = "latest",
    at: Annotated[str, flag("DATE", "The first day on which the fork may differ.")],
    decision: Annotated[
        Text, flag("ORDERS", "Force the next decision: hold, 'sell AAPL' or 'buy AAPL 40%'.")
    ] = None,
    prompt: Annotated[Text, flag("FILE", "Another prompt, as a file or as text.")] = None,
    agent: Annotated[Text, flag("NAME", "Another agent: built in, or FILE.py:NAME.")] = None,
    settings: Annotated[
        list[str] | None,
        flag("KEY=VALUE", "Another setting of the agent. Repeatable.", None, "--set"),
    ] = None,
    rulebook: Annotated[Text, flag("FILE", "Other rules: default, none or a YAML file.")] = None,
    original_agent: Annotated[
        Text, flag("FILE.py:NAME", "The run's own agent, if its file has moved or was not kept.")
    ] = None,
    original_rulebook: Annotated[
        Text, flag("FILE", "The run's own rulebook, if that has your own rules.")
    ] = None,
    models: ModelFlags,
    name: Annotated[Text, flag("TEXT", "A name to find the fork by.")] = None,
    store: StoreFlag = DEFAULT_STORE,
    json: JsonFlag = False,
) -> None:
    """Change a run from a date on, and pay only from there."""
    from .... import evals

    parent = evals.open_run(run, store=store)
    try:
        with progress_line() as progress:
            done = evals.fork(
                parent,
                at,
                agent=agent,
                set=nested(settings),
                prompt=prompt,
                rulebook=rulebook,
                decision=decision,
                original={"agent": original_agent, "rulebook": original_rulebook},
                name=name,
                max_cost=models.budget(),
                progress=progress,
                **models.arguments(),
            )
    except evals.RunStopped as stop:
        return report(stop.run, json, stopped=True)
    if json or done.status != "ok":
        return report(done, json)
    figures, conditions = comparison([parent, done], ["before", "fork"])
    show(figures, "", conditions, "", *changes(done))
    if done.record.model:
        show(spending(done))
    pair = f"{parent.run_id} {done.run_id}{store_flag(store)}"
    return show(f"See where they part: tradetrial diff {pair}")
