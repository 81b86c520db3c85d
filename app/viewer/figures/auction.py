"""A market of agents: price against value, wealth, and one round's bids and asks."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ....evals.formatting import figure as number_text
from ....evals.plotly_traces import MOST_POINTS, PlotlyFigure, PlotlyTrace, label, numbers
from ....evals.runs.trace import Row, native_rows
from ....sim.auction import Crash
from ....sim.downsampling import outline
from ..filters import wrapped_lines
from .elements import SERIES, axis, figure

_MOST_MARKED, _MOST_CRASHES = 120, 50


def _line(x: ArrayLike, y: ArrayLike, name: str, colour: str, **style: object) -> PlotlyTrace:
    kept = outline(y, MOST_POINTS)
    return {
        "type": "scatter",
        "mode": "lines",
        "name": label(name),
        "x": numbers(np.asarray(x, float)[kept]),
        "y": numbers(np.asarray(y, float)[kept]),
        "line": {"color": colour, "width": 1.5, **style},
    }


def _rounds_axis(rounds: int, anchor: str = "y") -> dict[str, object]:
    ticks = {"dtick": 1} if rounds <= 20 else {}
    return {"title": {"text": "Round"}, "anchor": anchor, **ticks}


def price_figure(
    rounds: pd.DataFrame,
    crashes: Sequence[Crash],
    others: Sequence[pd.DataFrame],
    address: Callable[[int], str],
) -> PlotlyFigure:
    """Price, value and volume by round. `others` are the rounds of other repeats."""
    faint = {"opacity": 0.3, "legendgroup": "others", "hoverinfo": "skip", "connectgaps": True}
    traces = [
        _line(each["round"], each["price"], "Other repeats", SERIES[0], width=1)
        | faint
        | {"showlegend": not index}
        for index, each in enumerate(others)
    ]
    traces.append(_line(rounds["round"], rounds["value"], "Value", "--muted", dash="dash"))
    traces[-1]["hoverinfo"] = "skip"
    shown = rounds.take(outline(rounds["quote"], MOST_POINTS))

    def marks(name: str, own: pd.DataFrame, **marker: object) -> PlotlyTrace:
        rows = native_rows(own)
        return {
            "type": "scatter",
            "mode": "markers",
            "name": name,
            "x": numbers(own["round"]),
            "y": numbers(own["quote"]),
            "hoverinfo": "text",
            "hovertext": [label(*_round_summary(each)) for each in rows],
            "customdata": [address(each["round"]) for each in rows],
            "marker": {"size": 9 if len(rounds) <= _MOST_MARKED else 3, **marker},
        }

    traded = shown["price"].notna()
    joined = {"mode": "lines+markers", "line": {"color": SERIES[0], "width": 2}}
    traces.append(marks("Price", shown[traded], color=SERIES[0]) | joined)
    traces.append(marks("No trade", shown[~traded], color=SERIES[0], symbol="circle-open"))
    news = rounds[rounds["news"].notna()]
    traces.append(marks("News", news, color=SERIES[1], symbol="diamond-open", size=17))
    bars = marks("Volume", shown) | {"type": "bar", "y": numbers(shown["volume"]), "yaxis": "y2"}
    del bars["mode"]
    traces.append(bars | {"marker": {"color": "--faint"}, "showlegend": False})
    band = {"type": "rect", "yref": "y domain", "y0": 0, "y1": 1, "layer": "below"}
    band |= {"fillcolor": SERIES[5], "opacity": 0.12, "line": {"width": 0}}
    return figure(
        traces,
        460,
        xaxis=_rounds_axis(len(rounds), "y2"),
        yaxis=axis("Dollars a share", (0.25, 1), rangemode="tozero"),
        yaxis2=axis("Volume", (0, 0.19)),
        shapes=[band | {"x0": each.start, "x1": each.end} for each in crashes[:_MOST_CRASHES]],
        hovermode="closest",
    )


def _round_summary(row: Row) -> list[str]:
    volume, price, value = row["volume"], number_text(row["price"]), number_text(row["value"])
    trade = f"{volume:,} traded at {price}" if volume else "no trade"
    return [f"Round {row['round']:,}: {trade}, value {value}", *wrapped_lines(row["news"])]


def wealth_figure(wealth: pd.DataFrame) -> PlotlyFigure:
    """Each team's mean wealth by round."""
    traces: list[PlotlyTrace] = []
    for index, (team, own) in enumerate(wealth.groupby("team", sort=False)):
        dash = "solid" if index < len(SERIES) else "dot"
        colour = SERIES[index % len(SERIES)]
        traces.append(_line(own["round"], own["wealth"], str(team), colour, dash=dash))
    rounds = _rounds_axis(int(wealth["round"].max()))
    return figure(traces, 340, xaxis=rounds, yaxis=axis("Mean wealth"), hovermode="x unified")


def book_figure(book: pd.DataFrame, price: float | None, volume: int) -> PlotlyFigure:
    """Demand and supply as steps. They cross at the round's price."""
    traces: list[PlotlyTrace] = []
    for side, name, colour in ("buy", "Bids", SERIES[0]), ("sell", "Asks", SERIES[5]):
        own = book[(book["side"] == side) & (book["allowed"] > 0)]
        depth = own.groupby("limit_price")["allowed"].sum().sort_index(ascending=side == "sell")
        if len(depth):
            # Past its last order a curve is upright, which is where the other one may cross it.
            end = book["limit_price"].max() if side == "sell" else book["limit_price"].min()
            shares, limits = [0, *depth.cumsum(), depth.sum()], [depth.index[0], *depth.index, end]
            traces.append(_line(shares, limits, name, colour, shape="vh", width=2))
    if price is not None:
        dot = {"mode": "markers", "marker": {"size": 11, "color": "--text"}}
        traces.append(_line([volume], [price], "Price", "--text") | dot)
    return figure(traces, 320, xaxis={"title": {"text": "Shares"}}, yaxis=axis("Limit"))
