"""A sweep's heat map, under its out-of-sample equity if it has one."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import pandas as pd
from plotly import graph_objects as go

from ...sim import Result
from ...sim.charts import COLOURS, plain
from ...sim.errors import SettingError, unknown
from .ranking import LOWER_IS_BETTER
from .runner import METRICS

_PERCENTAGES = ("total_return", "annual_return", "volatility", "max_drawdown", "win_rate", "alpha")
_SIGNED = ("sharpe", "sortino", "calmar", "total_return", "annual_return", "alpha")
_MOST_LABELS = 150


class BestCell(NamedTuple):
    """The row of the table to ring, and what the title calls it."""

    row: int
    caption: str


def _axes(
    table: pd.DataFrame, parameters: list[str], *asked: str | None
) -> tuple[list[str], list[str]]:
    """The parameters across and up, and the others that vary."""
    for name in asked:
        if name is not None and name not in parameters:
            raise SettingError(unknown("parameter", name, parameters))
    if asked[0] is not None and asked[0] == asked[1]:
        raise SettingError("A heat map needs two different parameters.")
    others = [n for n in parameters if n not in asked and table[n].nunique(False) > 1]
    shown = [name or others.pop(0) for name in asked if name or others]
    return shown or parameters[:1], others


def _labels(values: Iterable[object]) -> pd.Series:
    """Text, so that uneven steps get cells of one size. The order is the grid's."""
    labels = pd.Series([plain(f"{each:.10g}" if type(each) is float else each) for each in values])
    return labels.astype(pd.CategoricalDtype(list(labels.unique())))


def _heat_map(
    table: pd.DataFrame, metric: str, shown: list[str], best: BestCell | None
) -> list[go.Heatmap | go.Scatter]:
    across = _labels(table[shown[0]].tolist())
    up = _labels(table[shown[1]].tolist() if len(shown) > 1 else [""] * len(table))
    cells = table[metric].astype(float).groupby([up, across], observed=False).median().unstack()
    values = pd.Series(cells.to_numpy(float).ravel())
    form = ".1%" if metric in _PERCENTAGES else ".2f" if values.max() < 1000 else ",.0f"
    both_signs = metric in _SIGNED and values.min() < 0
    where = "<br>".join(
        f"{plain(name)} %{{{axis}}}" for name, axis in zip(shown, "xy", strict=False)
    )
    heat = go.Heatmap(
        x=list(cells.columns),
        y=list(cells.index),
        z=cells.to_numpy(),
        colorscale="RdBu" if both_signs else "Viridis",
        zmid=0 if both_signs else None,
        reversescale=metric in LOWER_IS_BETTER,
        colorbar={"title": metric, "tickformat": form},
        texttemplate=f"%{{z:{form}}}" if cells.size <= _MOST_LABELS else None,
        hovertemplate=f"{where}<br>{metric} %{{z:{form}}}<extra></extra>",
        hoverongaps=False,
    )
    if best is None:
        return [heat]
    ring = {"symbol": "circle-open", "size": 46 if cells.size <= _MOST_LABELS else 16}
    mark = go.Scatter(
        x=[across[best.row]],
        y=[up[best.row]],
        mode="markers",
        marker=ring | {"color": COLOURS[5], "line": {"width": 3}},
        hoverinfo="skip",
    )
    return [heat, mark]


def sweep_chart(
    table: pd.DataFrame,
    parameters: list[str],
    metric: str,
    *,
    x: str | None,
    y: str | None,
    best: BestCell | None,
    out_of_sample: Result | None,
    folds: pd.DataFrame | None,
) -> go.Figure:
    """The figure of `Sweep.plot`. `parameters` names the columns of `table` that the grid set."""
    if metric not in METRICS:
        raise SettingError(unknown("metric", metric, METRICS))
    shown, others = _axes(table, parameters, x, y)
    title = f"In sample: {metric}" + (f", the median over {', '.join(others)}" if others else "")
    title += f". Ringed is {best.caption}" if best else ""
    titles = [plain(title)]
    if out_of_sample is not None:
        headline = f"Out of sample: a return of {out_of_sample.metrics.total_return:+.1%}"
        titles.insert(0, f"{headline}. Dotted lines part the folds")
    rows = len(titles)
    figure: Any = go.Figure()  # Plotly does not type a figure's traces.
    figure.set_subplots(rows, 1, subplot_titles=titles, vertical_spacing=0.12)
    for trace in _heat_map(table, metric, shown, best):
        figure.add_trace(trace, rows, 1)
    heat = figure.data[0]
    for update, cells, name in zip(
        (figure.update_xaxes, figure.update_yaxes), (heat.x, heat.y), (*shown, ""), strict=False
    ):
        edges = [-0.5, len(cells) - 0.5]
        update(title=plain(name), type="category", range=edges, showgrid=False, row=rows)
    if out_of_sample is not None and folds is not None:
        curve, line = out_of_sample.equity, {"color": COLOURS[0]}
        figure.add_trace(go.Scatter(x=curve["time"], y=curve["equity"], line=line, name=""), 1, 1)
        for start in folds["test_start"][1:]:
            figure.add_vline(start, line={"dash": "dot", "color": COLOURS[6]}, row=1, col=1)
        figure.update_yaxes(title="Equity", tickformat=",.0f", row=1)
        heat.colorbar.update(len=0.48, y=0.22)
    height = (620 if len(shown) > 1 else 300) if rows == 1 else 900
    return figure.update_layout(template="plotly_white", showlegend=False, height=height)
