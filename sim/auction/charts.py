"""The Plotly figure of a market."""

import pandas as pd
from plotly import graph_objects as go

from ..charts import COLOURS, plain


def market_chart(rounds: pd.DataFrame, wealth: pd.DataFrame) -> go.Figure:
    """Price against value, volume, and each team's mean wealth."""
    figure = go.Figure()
    figure.set_subplots(3, 1, shared_xaxes=True, row_heights=[9, 3, 6], vertical_spacing=0.04)
    x, dots = rounds["round"], "lines+markers" if len(rounds) <= 100 else "lines"
    # Without its neighbours, the price of a lone round with a trade would not be drawn.
    price = {"mode": dots, "line": {"color": "black"}, "connectgaps": True}
    figure.add_scatter(x=x, y=rounds["price"], name="price", **price)
    dashed = {"color": COLOURS[-1], "dash": "dash"}
    figure.add_scatter(x=x, y=rounds["value"], name="value", mode="lines", line=dashed)
    volume = go.Bar(x=x, y=rounds["volume"], name="volume", marker={"color": COLOURS[-1]})
    figure.add_trace(volume.update(showlegend=False), 2, 1)
    for index, (team, own) in enumerate(wealth.groupby("team", sort=False)):
        style = {"color": COLOURS[index % len(COLOURS)], "dash": "dot" if index > 6 else "solid"}
        line = go.Scatter(x=own["round"], y=own["wealth"], name=plain(team), mode="lines")
        figure.add_trace(line.update(line=style), 3, 1)
    for row, title in enumerate(("Dollars a share", "Volume", "Mean wealth"), 1):
        figure.update_yaxes(title=title, row=row)
    figure.update_xaxes(title="Round", row=3)
    return figure.update_layout(template="plotly_white", hovermode="x unified", height=680)
