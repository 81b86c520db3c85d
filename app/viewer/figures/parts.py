"""What every figure is made of."""

import html
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from ....sim.downsampling import outline
from ....sim.errors import SettingError
from ...terminal.output import plain

Figure = dict[str, Any]
Trace = dict[str, Any]
Window = tuple[str | None, str | None]
"""The first and last moments to draw in full, as the address gives them."""

MOST_POINTS = 1_200
"""About one for each pixel. A longer series is thinned, and comes again in full on zooming."""

SERIES = tuple(f"--series-{number}" for number in range(1, 8))


def label(*lines: object) -> str:
    """Plotly reads labels as HTML."""
    return "<br>".join(html.escape(plain(line), quote=False) for line in lines)


def numbers(values: Any) -> list[float | None]:
    return [
        float(f"{each:.7g}") if each - each == 0 else None
        for each in np.asarray(values, float).tolist()
    ]


def times(values: Any) -> list[str]:
    text: list[str] = np.datetime_as_string(np.asarray(values, "datetime64[s]")).tolist()
    return [each.removesuffix("T00:00:00").replace("T", " ") for each in text]


def bounds(window: Window) -> tuple[np.datetime64, np.datetime64]:
    try:
        first, last = pd.Timestamp(window[0] or "1700"), pd.Timestamp(window[1] or "2200")
        return first.as_unit("us").to_datetime64(), last.as_unit("us").to_datetime64()
    except ValueError:
        raise SettingError("The address has a bad date: write it as YYYY-MM-DD.") from None


def within(moments: Any, window: Window) -> slice:
    """The part of rising times that a window shows, with one more on each side."""
    moments, (first, last) = np.asarray(moments), bounds(window)
    start, stop = moments.searchsorted(first), moments.searchsorted(last, "right")
    return slice(max(0, int(start) - 1), int(stop) + 1)


def line(x: Any, y: Any, name: str, colour: str, *, axis: str = "y", **style: Any) -> Trace:
    kept = outline(y, MOST_POINTS)
    return {
        "type": "scatter",
        "mode": "lines",
        "name": label(name),
        "x": times(np.asarray(x)[kept]),
        "y": numbers(np.asarray(y)[kept]),
        "yaxis": axis,
        "line": {"color": colour, "width": 1.5, **style},
    }


def marks(
    name: str, x: Any, y: Any, labels: Iterable[str], addresses: Iterable[str], **marker: Any
) -> Trace:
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


def axis(title: str, domain: tuple[float, float] = (0, 1), **more: Any) -> dict[str, Any]:
    return {"title": {"text": label(title)}, "domain": domain, "fixedrange": True, **more}


def figure(traces: Iterable[Trace], height: int, **layout: Any) -> Figure:
    return {"data": [each for each in traces if each["x"]], "layout": {"height": height, **layout}}


def time_axis(anchor: str = "y", **more: Any) -> dict[str, Any]:
    return {"type": "date", "anchor": anchor, "rangeslider": {"visible": False}, **more}
