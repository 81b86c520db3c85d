"""What a notebook shows for a result."""

import html
from collections.abc import Iterable

from .metrics import Metrics

Rows = Iterable[tuple[str, object]]


def card(title: str, rows: Rows) -> str:
    """A titled table of the rows that have a value. Every value stays text."""
    left = 'style="text-align: left; vertical-align: top; white-space: pre-wrap"'
    # MathJax would read what lies between two dollar signs as a formula.
    body = "".join(
        f"<tr><th {left}>{html.escape(name)}</th><td {left}>{html.escape(str(value))}</td></tr>"
        for name, value in rows
        if value is not None and value != ""
    )
    head = f'<thead><tr><th colspan="2" {left}>{html.escape(title)}</th></tr></thead>'
    return f'<table class="tex2jax_ignore mathjax_ignore">{head}<tbody>{body}</tbody></table>'


def headline(metrics: Metrics) -> Rows:
    """The few figures that are read first."""
    forms = {"final_equity": ",.2f", "total_return": "+.2%", "sharpe": ".2f", "max_drawdown": ".2%"}
    forms |= {"exposure": ".0%", "fills": ",", "decisions": ",", "errors": ","}
    for name, form in forms.items():
        value = getattr(metrics, name)
        yield name.replace("_", " ").capitalize(), None if value is None else format(value, form)
