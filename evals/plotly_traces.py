"""The parts of a figure as plain data, which both Plotly and the viewer's plotly.js take."""

import html
from collections.abc import Sequence
from datetime import datetime
from typing import TypedDict

import numpy as np
from numpy.typing import ArrayLike

from ..sim.downsampling import outline
from .formatting import plain

PlotlyTrace = dict[str, object]
"""One series of a figure, with the keys that plotly.js documents."""

MOST_POINTS = 1_200
"""About one for each pixel. A longer series is thinned, and comes again in full on zooming."""

DASHES = ("5px,2px", "2px,2px", "7px,2px,2px,2px", "10px,2px")
"""With short gaps, or a jagged line falls to pieces."""


class PlotlyFigure(TypedDict):
    """A figure as plotly.js takes it."""

    data: list[PlotlyTrace]
    layout: dict[str, object]


def label(*lines: object) -> str:
    """Lines of text as one label. They are escaped, because Plotly reads a label as HTML."""
    text = "<br>".join(html.escape(plain(line), quote=False) for line in lines)
    # In a notebook, MathJax would read what lies between two dollar signs as a formula.
    return text.replace("$", "&#36;")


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


def upright_line(time: str, colour: str) -> dict[str, object]:
    """A shape that marks a time with a dotted line across the first y axis."""
    place = {"x0": time, "x1": time, "yref": "y domain", "y0": 0, "y1": 1}
    return {"type": "line", "line": {"color": colour, "width": 1, "dash": "dot"}, **place}
