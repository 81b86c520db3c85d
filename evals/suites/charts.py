"""The Plotly figure of a suite."""

import pandas as pd
from plotly import graph_objects as go

from ...sim.charts import COLOURS
from ...sim.errors import SettingError
from ..plotly_traces import label
from .figures import RowColours, lanes, ranked_curves, sharpe_intervals, zero_line
from .tables import SuiteTables
from .text_tables import answers

_PALETTE, _FAINT = (*COLOURS[:-1], "#333333"), "#A5ADB8"
_GRID, _QUIET = "#E7E9ED", "#5B6470"
_CURVES, _BETWEEN, _ROW, _TOP, _BOTTOM = 330, 50, 36, 50, 55
"""Heights in pixels."""


def suite_chart(suite: SuiteTables, curves: pd.DataFrame) -> go.Figure:
    """The mean curves above, if the suite has them, and each row's Sharpe ratio below."""
    if not (rows := suite.rows):
        raise SettingError(f"Suite {suite.record.name} has no results yet. Finish it first.")
    colours = RowColours(rows, _PALETTE, _FAINT)
    lower = _ROW * len(rows)
    height = lower + (0 if curves.empty else _CURVES + _BETWEEN)
    title = {"text": f"Sharpe ratio, with its {1 - suite.record.alpha:.0%} interval"}
    figure = go.Figure(
        layout={
            "template": "plotly_white",
            "height": height + _TOP + _BOTTOM,
            "margin": {"t": _TOP, "b": _BOTTOM, "l": 60, "r": 20},
            "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom"},
            "xaxis2": {"anchor": "y2", "title": title, **zero_line(colours)},
            "yaxis2": lanes(len(rows), _GRID)
            | {"anchor": "x2", "domain": [0, lower / height], "showticklabels": False},
            "annotations": _labels(suite),
        }
    )
    if not curves.empty:
        upper = ranked_curves(curves, rows, colours)
        del upper["layout"]["height"]
        figure.add_traces(upper["data"]).update_layout(upper["layout"])
        figure.update_layout(yaxis={"domain": [1 - _CURVES / height, 1]})
    below = {"xaxis": "x2", "yaxis": "y2", "showlegend": False}
    return figure.add_traces([each | below for each in sharpe_intervals(rows, colours)])


def _labels(suite: SuiteTables) -> list[dict[str, object]]:
    """Each row's name and answers stand over its interval, so long names take no width from it."""
    said = {
        row.name: ", ".join([verdict.word, *(f"skill {each.word}" for each in skill)])
        for row, (verdict, *skill) in answers(suite)
    }
    where = {"xref": "x2 domain", "yref": "y2", "x": 0, "xanchor": "left", "showarrow": False}
    look = {"bgcolor": "white", "borderpad": 0, "font": {"size": 12}}
    remark = f'<span style="color: {_QUIET}; font-size: 11px">{{}}</span>'.format
    texts = (f"<b>{label(r.name)}</b>  {remark(said.get(r.name, 'control'))}" for r in suite.rows)
    return [{"text": text, "y": place - 0.2, **where, **look} for place, text in enumerate(texts)]
