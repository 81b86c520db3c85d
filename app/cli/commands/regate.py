"""`tradetrial regate`"""

from typing import TYPE_CHECKING, Annotated

from ....evals.formatting import figure
from ...terminal.backtest import as_json, comparison
from ...terminal.output import JsonFlag, print_json, show, table
from ...terminal.summaries import exit_unless_ok, store_flag
from ..flags import DEFAULT_STORE, OwnAgentFlag, RunArgument, StoreFlag, flag
from ..flags.values import nested

if TYPE_CHECKING:
    from rich.table import Table

    from ....evals import Regating


def regate(
    run: RunArgument = "latest",
    rulebook: Annotated[
        str | None, flag("FILE", "default, none or a YAML file of rules. [default: the run's]")
    ] = None,
    settings: Annotated[
        list[str] | None,
        flag("KEY=VALUE", "One rule to change: rulebook.MaxWeight=25%. Repeatable.", None, "--set"),
    ] = None,
    agent: OwnAgentFlag = None,
    name: Annotated[str | None, flag("TEXT", "A name to find the new run by.")] = None,
    store: StoreFlag = DEFAULT_STORE,
    json: JsonFlag = False,
) -> None:
    """Try other rules on a run's proposals. It asks no model.

    It stores the new run, and shows what each rule earned.
    """
    from .... import evals

    done = evals.regate(
        run,
        rulebook,
        set=nested(settings),
        agent=agent,
        name=name,
        store=store,
    )
    if json:
        worth = done.rules.to_dict("records")
        print_json(as_json(done.run) | {"exact": done.exact, "basis": done.basis, "rules": worth})
    else:
        figures, conditions = comparison([done.parent, done.run], ["before", "regated"])
        show(figures, "", conditions, "")
        if len(done.rules):
            show("What each rule earned, by leaving it out:", _worth(done))
            show("Where an interval spans zero, the amount could be luck.", "")
        pair = f"{done.parent.run_id} {done.run.run_id}{store_flag(store)}"
        show(done.basis, f"See where they part: tradetrial diff {pair}")
    exit_unless_ok(done.run)


def _worth(done: "Regating") -> "Table":
    rows = [
        [
            row["rule"],
            row["acted"],
            figure(row["earned"], "+,.2f"),
            " to ".join(figure(row[end], "+,.0f") for end in ("earned_low", "earned_high")),
            *(figure(row[key], "+.2%") for key in ("drawdown_saved", "total_return_without")),
        ]
        for row in done.rules.to_dict("records")
    ]
    headers = ["Rule", "Acted", "Earned", "95% interval", "Drawdown saved", "Return without"]
    return table(headers, rows, right=range(1, len(headers)))
