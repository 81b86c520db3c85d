"""`tradetrial data`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...terminal.output import JsonFlag, print_json, show, table
from ..flags import DataFlags, grouped
from ..flags.values import names

if TYPE_CHECKING:
    from ....sim import Market
    from ....sim.data import Report

Files = Annotated[
    list[Path] | None,
    typer.Argument(metavar="FILE", description="Price files, or folders of them."),
]


@grouped
def data(flags: DataFlags, files: Files = None, json: JsonFlag = False) -> None:
    """Show how prices and feeds are read, and what is odd in them."""
    from ....sim.data import examine, sample

    sources: list[Path | Market] = [*(files or ()), *map(Path, flags.data or ())]
    if flags.sample is not None:
        sources.append(sample(*names(flags.sample)))
    if not sources and not flags.symbols:
        raise typer.BadParameter("Name a price file, as in: tradetrial data prices.csv")
    report = examine(
        sources or names(flags.symbols),
        symbols=names(flags.symbols) if sources else None,
        feeds=flags.feed,
        benchmark=flags.benchmark,
        risk_free=flags.risk_free,
        **flags.reading(),
    )
    if json:
        print_json(report)
    else:
        _show(report)


def _show(report: "Report") -> None:
    rows = [
        (
            name,
            f"{own.rows:,}",
            own.first,
            own.last,
            f"{own.first_close:.7g}",
            f"{own.last_close:.7g}",
        )
        for name, own in report.symbols.items()
    ]
    show(
        table(
            ("symbol", "rows", "first", "last", "first close", "last close"), rows, right=(1, 4, 5)
        )
    )
    facts: dict[str, list[str]] = {}
    for name, own in report.symbols.items():
        columns = ", ".join(f"{role} = {column!r}" for role, column in own.columns.items())
        actions = f"dividends: {own.dividends}, splits: {own.splits}"
        for holds, fact in (
            (own.columns, f"Columns: {columns}"),
            (own.features, f"Features: {', '.join(own.features)}"),
            (own.dividends or own.splits, f"A run applies {actions}"),
            (own.adjusted, "A run scales the prices by the adjusted close"),
        ):
            if holds:
                facts.setdefault(fact, []).append(name)
    show("")
    for fact, symbols in facts.items():
        show(fact if len(symbols) == len(rows) else f"{fact} ({', '.join(symbols)})")
    for kind, feed in report.feeds.items():
        show(f"Feed {kind}: {feed.rows:,} rows, known from {feed.first} to {feed.last}")
    show(*(f"Note: {note}" for note in report.notes or ["nothing odd was found."]))
