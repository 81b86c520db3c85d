"""A market of agents, and each of its rounds with every trader's reasoning."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

from ....evals.auction import MarketRun
from ....evals.runs.result import Run
from ....evals.runs.trace import native_rows
from ....sim.errors import SettingError
from ...terminal.auction import FIGURES, spread_rows
from ..figures.auction import book_figure, price_figure, wealth_figure
from ..rendering import Page, run_address

MOST_ROWS = 300
_MOST_OTHERS = 20
_MOST_REPORTED = 15_000
"""Rows of traders, over all the rounds in a report."""


def round_address(run_id: str, number: int) -> str:
    return f"/runs/{run_id}/rounds/{number}"


def _market(run: Run) -> MarketRun:
    if run.record.kind != "auction":
        raise SettingError(f"Run {run.run_id} is no market, so it has no rounds.")
    return run if isinstance(run, MarketRun) else MarketRun(run.record, run.store, run.table)


def has_page(run: Run) -> bool:
    """Until a market stores a round, its replies are all there is to show."""
    return run.record.kind == "auction" and run.status != "running" and len(_market(run).rounds) > 0


def _shared(run: MarketRun) -> dict[str, Any]:
    return {
        "run": run,
        "record": run.record,
        "title": run.name or "market",
        "to_round": partial(round_address, run.run_id),
    }


def page(found: Run) -> Page:
    run = _market(found)
    others = [each for each in run.repeats if each is not run and each.status == "ok"]
    values = _shared(run)
    paths = [each.rounds for each in others[:_MOST_OTHERS]]
    values |= {
        "figures": FIGURES,
        "doubled": run.teams["model"].str.startswith("scripted", na=False).any(),
        "prices": price_figure(run.rounds, run.crashes, paths, values["to_round"]),
        "wealth": wealth_figure(run.wealth),
        "teams": native_rows(run.teams),
        "rounds": native_rows(run.rounds.head(MOST_ROWS)),
        "posts": native_rows(run.posts.tail(MOST_ROWS)),
        "spread": spread_rows(run) if others else [],
    }
    return Page("market", values["title"], values)


def round_page(found: Run, number: int) -> Page:
    run = _market(found)
    last = len(run.rounds)
    if not 1 <= number <= last:
        raise SettingError(
            f"Market {run.run_id} has stored {last:,} rounds, and no round {number}."
        )
    [held] = native_rows(run.rounds.iloc[[number - 1]])
    # Asked of `found`, which reads one round of millions of orders where `run` would read all.
    book, values = found.table("market_orders", round=number), _shared(run)
    turns = found.table("market_turns", round=number).merge(found.decisions, on="decision_id")
    sent: dict[str, list[dict[str, Any]]] = {}
    for order in native_rows(book[book["trader"].isin(turns["trader"])]):
        sent.setdefault(order["trader"], []).append(order)
    values |= {
        "held": held,
        "last": last,
        "near": [
            values["to_round"](n) if 1 <= n <= last else None for n in (number - 1, number + 1)
        ],
        "curves": book_figure(book, held["price"], held["volume"]),
        "turns": [turn | {"orders": sent.get(turn["trader"], [])} for turn in native_rows(turns)],
        "book": native_rows(_nearest(book, held["quote"])),
        "placed": len(book),
    }
    return Page("market_round", f"{values['title']}, round {number}", values)


def _nearest(book: pd.DataFrame, price: float) -> pd.DataFrame:
    distances = (book["limit_price"] - price).abs()
    near = book[book.index.isin(distances.nsmallest(MOST_ROWS).index)]
    return near.sort_values("limit_price", ascending=False, kind="stable")


def pages(found: Run, most: int) -> dict[str, Callable[[], Page]]:
    """For a report: the market, and up to `most` of its first rounds."""
    run = _market(found)
    listed = min(MOST_ROWS, len(run.traders))
    rounds = {
        round_address(run.run_id, number): partial(round_page, found, number)
        for number in range(1, min(len(run.rounds), most, _MOST_REPORTED // listed) + 1)
    }
    return {run_address(run.run_id): partial(page, run), **rounds}
