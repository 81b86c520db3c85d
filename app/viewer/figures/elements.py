"""What every figure is made of."""

import html
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TypedDict

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ....sim.downsampling import outline
from ....sim.errors import SettingError
from ...terminal.output import plain

PlotlyTrace = dict[str, object]
"""One series of a figure, with the keys that plotly.js documents."""
Window = tuple[str | None, str | None]
"""The first and last moments to draw in full, as the address gives them."""

MOST_POINTS = 1_200
"""About one for each pixel. A longer series is thinned, and comes again in full on zooming."""

SERIES = tuple(f"--series-{number}" for number in range(1, 8))


class PlotlyFigure(TypedDict):
    """A figure as plotly.js takes it."""

    data: list[PlotlyTrace]
    layout: dict[str, object]


def label(*lines: object) -> str:
    """Lines of text as one label. They are escaped, because Plotly reads a label as HTML."""
    return "<br>".join(html.escape(plain(line), quote=False) for line in lines)


def numbers(values: ArrayLike) -> list[float | None]:
    """Numbers for JSON: to seven digits, with None for NaN and infinity."""
    return [
        float(f"{each:.7g}") if each - each == 0 else None
        for each in np.asarray(values, float).tolist()
    ]


def times(values: ArrayLike | Sequence[datetime]) -> list[str]:
    """Times for JSON, each with its time of day only if it has one."""
    text: list[str] = np.datetime_as_string(np.asarray(values, "datetime64[s]")).tolist()
    return [each.removesuffix("T00:00:00").replace("T", " ") for each in text]


def bounds(window: Window) -> tuple[np.datetime64, np.datetime64]:
    """A window's two ends as times. One that is not given is far in the past or the future."""
    try:
        first, last = pd.Timestamp(window[0] or "1700"), pd.Timestamp(window[1] or "2200")
        return first.as_unit("us").to_datetime64(), last.as_unit("us").to_datetime64()
    except ValueError:
        raise SettingError("The address has a bad date: write it as YYYY-MM-DD.") from None


def within(moments: ArrayLike, window: Window) -> slice:
    """The part of rising times that a window shows, with one more on each side."""
    rising, (first, last) = np.asarray(moments), bounds(window)
    start, stop = rising.searchsorted(first), rising.searchsorted(last, "right")
    return slice(max(0, int(start) - 1), int(stop) + 1)


def line(x: ArrayLike, y: ArrayLike, name: str, colour: str, **style: object) -> PlotlyTrace:
    """A line over time, thinned to about `MOST_POINTS`."""
    kept = outline(y, MOST_POINTS)
    return {
        "type": "scatter",
        "mode": "lines",
        "name": label(name),
        "x": times(np.asarray(x)[kept]),
        "y": numbers(np.asarray(y)[kept]),
        "yaxis": "y",
        "line": {"color": colour, "width": 1.5, **style},
    }


def marks(
    name: str,
    x: ArrayLike,
    y: ArrayLike,
    labels: Iterable[str],
    addresses: Iterable[str],
    **marker: object,
) -> PlotlyTrace:
    """Points that open a page when clicked."""
    return {
        "type": "scatter",
        "mode": "markers",
        "name": label(name),
        "x": times(x),
        "y": numbers(y),
        "hovertext": list(labels),
        "hoverinfo": "text",
        "customdata": list(addresses),
        "marker": {"size": 11, "line": {"color": "--surface", "width": 1}, **marker},
    }


def axis(title: str, domain: tuple[float, float] = (0, 1), **more: object) -> dict[str, object]:
    """A y axis that cannot be zoomed. `domain` is its part of the figure's height."""
    return {"title": {"text": label(title)}, "domain": domain, "fixedrange": True, **more}


def figure(traces: Iterable[PlotlyTrace], height: int, **layout: object) -> PlotlyFigure:
    """A figure of the traces that have any points. `height` is in pixels."""
    return {"data": [each for each in traces if each["x"]], "layout": {"height": height, **layout}}


def time_axis(anchor: str = "y", **more: object) -> dict[str, object]:
    """An x axis of dates, drawn under the y axis named `anchor`."""
    return {"type": "date", "anchor": anchor, "rangeslider": {"visible": False}, **more}
