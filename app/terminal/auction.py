"""A market of agents in the terminal and as JSON."""

from dataclasses import asdict
from typing import TYPE_CHECKING, cast

from ...evals.formatting import dollars, figure
from .output import print_json, show, table
from .summaries import exit_unless_ok, spending, store_flag

if TYPE_CHECKING:
    from rich.table import Table

    from ...evals import Record, Run
    from ...evals.auction.result import MarketRun
    from ...sim.auction import Crash

FIGURES = {
    "rad": ("RAD", ".3f", "mean distance from value, over the mean value"),
    "rd": ("RD", "+.3f", "the same with its sign"),
    "amplitude": ("Amplitude", ".3f", "range of price less value, over the first value"),
    "peak": ("Peak", "+.3f", "most over value, over the mean value"),
    "duration": ("Duration", ",.4g", "most rises in a row of price less value"),
    "crashes": ("Crashes", ",.4g", "falls of 30% that the value did not share"),
    "volume": ("Volume", ",.0f", "shares traded"),
}
"""By measure: its title, its format, and what it is."""

_MOST_ROUNDS = 20


def span(record: "Record") -> str:
    """The rounds that were held."""
    return f"rounds 1 to {(record.last_bar - record.first_bar).days + 1:,}"


def outcome(record: "Record") -> str:
    """The main measures of a market that is `ok`, in one line."""
    return f"RAD {figure(record.metrics['rad'], '.3f')}, crashes {record.metrics['crashes']}"


def as_json(run: "Run") -> dict[str, object]:
    """The measures of this run, with the calls and dollars of all its repeats."""
    from ...evals.auction.result import MEASURES

    run = cast("MarketRun", run)
    record, used = run.record, run.usage_in_all
    return {
        **{key: getattr(record, key) for key in ("run_id", "name", "status", "message", "model")},
        **(asdict(run.measures) if run.measures else dict.fromkeys(MEASURES)),
        **{key: record.metrics.get(key) for key in ("decisions", "errors")},
        "model_calls": used.calls,
        "cached_calls": used.cached_calls,
        "cost_usd": used.cost_usd,
        "teams": run.teams.to_dict("records"),
        "rounds": run.rounds.to_dict("records"),
        "repeats": run.summary.to_dict("records"),
        "spread": run.spread.to_dict("index"),
    }


def _rounds(run: "MarketRun") -> "Table":
    step = -(-len(run.rounds) // _MOST_ROUNDS) or 1
    cells = [
        [row["round"], figure(row["price"]), figure(row["value"]), f"{row['volume']:,}"]
        for row in run.rounds.iloc[::step].to_dict("records")
    ]
    first = "Round" if step == 1 else f"One round in {step:,}"
    return table([first, "Price", "Value", "Volume"], cells, right=range(4))


def _teams(run: "MarketRun") -> "Table":
    cells = [
        [
            team["team"],
            team["model"] if team["kind"] == "llm" else team["kind"],
            f"{team['traders']:,}",
            figure(team["wealth"]),
            figure(team["total_return"], "+.1%"),
        ]
        for team in run.teams.to_dict("records")
    ]
    return table(["Team", "Decides by", "Traders", "Mean wealth", "Return"], cells, right=(2, 3, 4))


def spread_rows(run: "MarketRun") -> list[tuple[str, str, dict[str, float]]]:
    """Each figure's title, format and spread over the repeats."""
    rows: list[tuple[str, str, dict[str, float]]] = []
    for key, spread in cast("dict[str, dict[str, float]]", run.spread.to_dict("index")).items():
        if key in FIGURES:
            rows.append((*FIGURES[key][:2], spread))
        elif key.startswith("return "):
            rows.append((key.replace("return", "Return of", 1), "+.1%", spread))
    return rows


def _measures(run: "MarketRun") -> "Table":
    if len(run.repeats) == 1:
        cells = [
            [t, figure(getattr(run.measures, k), f), about] for k, (t, f, about) in FIGURES.items()
        ]
        return table(["", "", ""], cells, right=[1])
    cells = [
        [title, figure(own["mean"], form), figure(own["std"], form.lstrip("+"))]
        + [figure(own[key], form) for key in ("min", "max")]
        for title, form, own in spread_rows(run)
    ]
    first = f"Over {sum(each.status == 'ok' for each in run.repeats):,} repeats"
    return table([first, "Mean", "Deviation", "Least", "Most"], cells, right=range(1, 5))


def _crash(run: "MarketRun", crash: "Crash") -> str:
    was, now = map(figure, run.rounds["price"].iloc[[crash.start - 1, crash.end - 1]])
    return (
        f"A crash from {was} in round {crash.start:,} to {now} in round {crash.end:,}: "
        f"{crash.fall:.0%} of the price, beyond what the value lost."
    )


def _spending(run: "MarketRun") -> str:
    if len(run.repeats) == 1:
        return spending(run)
    used = run.usage_in_all
    return (
        f"Over all {len(run.repeats):,} repeats: {used.calls:,} model calls made now, "
        f"{used.input_tokens:,} tokens in, {used.output_tokens:,} out, {dollars(used.cost_usd)}."
    )


def report(run: "Run", json: bool, *, stopped: bool = False) -> None:
    """Print a market, and exit non-zero unless every repeat is `ok`."""
    run = cast("MarketRun", run)
    if json:
        print_json(as_json(run))
    else:
        which = f", repeat {run.record.repeat}" if len(run.repeats) > 1 else ""
        held = f"{len(run.rounds):,} of {run.terms.rounds:,} rounds"
        show(f"Market {run.run_id}{which}: {run.record.data}, {held}", "", _rounds(run), "")
        if run.measures:
            show(_teams(run), "", _measures(run), "")
            for crash in run.crashes[:5]:
                show(_crash(run, crash))
            if not run.measures.volume:
                show("No bid ever met an ask, so there is no price to measure.")
        where = store_flag(run.store.folder)
        if run.record.model:
            show(_spending(run))
        if len(run.turns):
            who = run.turns["trader"].iloc[0]
            show(f"See a decision: tradetrial trace {run.run_id} --round 1 --trader {who}{where}")
        show(f"See its page: tradetrial view{where}")
    for each in (run, *run.repeats):
        exit_unless_ok(each, stopped=stopped)
