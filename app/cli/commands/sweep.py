"""`tradetrial sweep`"""

import sys
from collections.abc import Callable, Generator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ....evals.formatting import figure, moment
from ...terminal.output import JsonFlag, console, note, print_json, show, table
from ..flags import DataFlags, SimulationFlags, flag, grouped
from ..flags.values import count, nested, pairs, setting

if TYPE_CHECKING:
    import pandas as pd
    from rich.console import RenderableType
    from rich.table import Table

    from ....evals import Sweep
    from ....sim import Result

_SHOWN = 10
_FORMS = {"sharpe": ".2f", "total_return": "+.1%", "max_drawdown": ".1%", "trades": ",.0f"}
_OTHER_FORMS = {"final_equity": ",.0f", "max_drawdown_bars": ",.0f"} | dict.fromkeys(
    ("annual_return", "alpha", "volatility", "win_rate"), ".1%"
)


@grouped
def sweep(
    data: DataFlags,
    simulation: SimulationFlags,
    grid: Annotated[
        list[str],
        flag("KEY=VALUES", "fast=5:29 (inclusive), fast=5:50:5 or fast=5,10,20. Repeatable."),
    ],
    agent: Annotated[
        str, flag("NAME", "A rule strategy, or your own as FILE.py:NAME. [default: sma_cross]")
    ] = "sma_cross",
    fixed: Annotated[
        list[str] | None, flag("KEY=VALUE", "A parameter that does not vary.", None, "--set")
    ] = None,
    rulebook: Annotated[str | None, flag("FILE", "default, none or a YAML file of rules.")] = None,
    metric: Annotated[str, flag("NAME", "What to choose by. [default: sharpe]")] = "sharpe",
    walk_forward: Annotated[
        int | None, flag("FOLDS", "Choose on the past, and report on what follows.", count)
    ] = None,
    train: Annotated[
        int | None, flag("BARS", "How much of the past to choose on. [default: all]", count)
    ] = None,
    workers: Annotated[
        int | None, flag("N", "The most processes. [default: all cores]", count)
    ] = None,
    cluster: Annotated[str | None, flag("ADDRESS", "Run on this Dask scheduler.")] = None,
    plot: Annotated[Path | None, flag("FILE", "Write the heat map to this HTML file.")] = None,
    store: Annotated[Path | None, typer.Option(hidden=True)] = None,
    json: JsonFlag = False,
) -> None:
    """Run a rule strategy over a grid of parameters. Nothing is stored."""
    from .... import evals
    from ....sim import Settings

    if plot and not (plot.suffix.lower() in (".html", ".htm") and plot.parent.is_dir()):
        raise typer.BadParameter("--plot takes an .html file in a folder that exists.")
    axes = {name: _axis(text) for name, text in pairs(grid, "KEY=FIRST:LAST").items()}
    settings = Settings.of(**simulation.arguments())
    market = data.load_with_notes(settings.start, settings.end)
    with _progress_bar() as progress:
        found = evals.sweep(
            agent,
            market,
            axes,
            set=nested(fixed),
            metric=metric,
            walk_forward=walk_forward,
            train=train,
            overfitting=True,
            rulebook=rulebook,
            workers=workers,
            cluster=cluster,
            progress=progress,
            **simulation.arguments(),
        )
    print_json(_as_json(found)) if json else show(*_described(found))
    if plot:
        found.plot().write_html(plot)
        note(f"Wrote {plot}.")
    failures = found.table["failure"].dropna()
    if len(failures):
        note(f"{len(failures):,} of {len(found.table):,} sets failed. {failures.iloc[0]}")
    if len(failures) == len(found.table):
        raise typer.Exit(1)


def _axis(text: str) -> Generator[object]:
    """Values and inclusive ranges, with commas between. Lazy, since a range may be too long."""
    from ....agents.setting_values import guess

    for item in filter(None, map(str.strip, text.strip("[]").split(","))):
        numbers = [guess(setting(each.strip())) for each in item.split(":")]
        if len(numbers) == 1:
            yield numbers[0]
            continue
        whole = all(type(each) is int for each in numbers)
        if len(numbers) > 3 or not all(type(each) in (int, float) for each in numbers):
            raise typer.BadParameter(f"Write the range {item!r} as FIRST:LAST or FIRST:LAST:STEP.")
        if len(numbers) == 2 and not whole:
            raise typer.BadParameter(f"The range {item!r} needs a step, as in 0.1:0.5:0.05.")
        # In decimals, so that 0.1:0.3:0.1 ends at 0.3 and at the same float as --set gives.
        value, last, step = (Decimal(str(each)) for each in [*numbers, 1][:3])
        if step <= 0 or last < value:
            raise typer.BadParameter(f"The range {item!r} must rise: write FIRST:LAST:STEP.")
        while value <= last:
            yield int(value) if whole else float(value)
            value += step


@contextmanager
def _progress_bar() -> Generator[Callable[[int, int], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = BarColumn(), MofNCompleteColumn(), "runs", TimeRemainingColumn()
    terminal = console(stderr=True)
    with Progress(*columns, console=terminal, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, due: bar.update(task, completed=done, total=due)


_OF_BUY_AND_HOLD = ("total_return", "sharpe", "max_drawdown")


def _as_json(found: "Sweep") -> object:
    rows = found.table.to_dict("records")
    held = found.buy_and_hold.metrics
    luck = {
        "deflated_sharpe": found.deflated_sharpe,
        "overfitting": found.overfitting,
        "buy_and_hold": {name: getattr(held, name) for name in _OF_BUY_AND_HOLD},
    }
    for index, row in enumerate(rows):
        best = [index] == found.order[:1]
        row |= {"best": best} | (luck if best else dict.fromkeys(luck))
    if found.out_of_sample is None or found.folds is None:
        return rows
    folds = found.folds.to_dict("records")
    return {"out_of_sample": found.out_of_sample.metrics, "folds": folds, "in_sample": rows}


def _table(rows: "pd.DataFrame", labels: list[str], forms: dict[str, str]) -> "Table":
    cells = [
        [*(row[name] for name in labels), *(figure(row[name], forms[name]) for name in forms)]
        for row in rows.to_dict("records")
    ]
    headers = [*labels, *forms]
    if sum(max(len(name), 6) + 2 for name in headers) > console().width:
        # Left to itself, the table would break dates and figures to make room for their names.
        headers = [name.replace("_", "_\n") for name in headers]
    return table(headers, cells, right=range(len(headers)))


def _headline(result: "Result") -> str:
    metrics, times = result.metrics, result.equity["time"]
    opening = f"Out of sample, {moment(times.iloc[0])} to {moment(times.iloc[-1])}"
    if result.failure:
        return f"{opening}: failed. {result.failure}"
    return (
        f"{opening}:\nreturn {metrics.total_return:+.1%}, Sharpe {figure(metrics.sharpe)}, "
        f"drawdown {metrics.max_drawdown:.1%}, {metrics.trades:,} closed trades."
    )


def _described(found: "Sweep") -> list["RenderableType"]:
    parts: list[RenderableType] = []
    metric, shown = found.metric, _SHOWN
    form = (_FORMS | _OTHER_FORMS).get(metric, ".2f")
    if found.out_of_sample is not None and found.folds is not None:
        folds = found.folds.assign(test_start=found.folds["test_start"].map(moment))
        forms = {f"train_{metric}": form, "test_sharpe": ".2f", "test_return": "+.1%"}
        parts += [_headline(found.out_of_sample), ""]
        parts += [_table(folds, ["test_start", *found.parameters], forms), ""]
        shown = 1
    if not found.order:
        return [*parts, f"No set traded and has a figure for {metric}."]
    rows, held = found.table.iloc[found.order[:shown]], found.buy_and_hold.metrics
    parts += [
        f"In sample, the best of {len(found.table):,} by {metric}:",
        _table(rows, found.parameters, {metric: form} | _FORMS),
        "",
        f"Buy and hold: return {held.total_return:+.1%}, Sharpe {figure(held.sharpe)}, "
        f"drawdown {held.max_drawdown:.1%}.",
        f"Deflated Sharpe: {figure(found.deflated_sharpe, '.1%')} confidence that the best "
        "adds to the market (want 95%).",
        f"Probability of overfitting: {figure(found.overfitting, '.0%')} (choosing at random "
        "gives 50%).",
    ]
    if found.folds is None:
        parts.append("For a result on bars that the choice has not seen, add --walk-forward 5.")
    return parts
