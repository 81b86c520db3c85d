"""A suite's attribution, breakdowns and factor alphas as tables of text."""

from collections.abc import Iterator, Sequence

from ..formatting import figure, p_value
from ..store.suite_rows import AttributionRow, Breakdown, BreakdownKind
from .section import Section, figure_with_range
from .tables import SuiteTables

_PARTS = ("market", "timing", "styles", "selection", "gate", "costs", "interest", "total")
_GATE_MARKS = {"fixed": " ~", "unknown": " ?"}
_GATE_NOTES = {
    "fixed": "~ Its proposals are held fixed, though with no rules it might have made others.",
    "unknown": "? A run could not be repeated with no rules, so it is split as it traded.",
}
_BREAKDOWN_NOTES = {
    "regime": "A day's regime comes from the prices before it.",
    "symbol": "A symbol's figure is what it added to the runs that could trade it.",
}


def _with_margin(row: AttributionRow | Breakdown, name: str) -> str:
    value, low = getattr(row, name), getattr(row, f"{name}_low")
    return figure(value, "+z.1%") + (f"\n±{value - low:.1%}" if low not in (None, value) else "")


def _margins(suite: SuiteTables) -> str:
    return f"Mean returns a year, not compounded, with {1 - suite.record.alpha:.0%} intervals."


def attribution_parts(rows: Sequence[AttributionRow]) -> list[str]:
    """The parts of a return that any of these rows has, and then the total."""
    return [p for p in _PARTS if p == "total" or any(getattr(row, p) for row in rows)]


def attribution_table(suite: SuiteTables) -> Iterator[Section]:
    """Where each row's return came from."""
    if not (rows := suite.attributions):
        return
    shown = attribution_parts(rows)
    cells = [
        [row.name + _GATE_MARKS.get(row.gate_basis, ""), *(_with_margin(row, p) for p in shown)]
        for row in rows
    ]
    notes = [_margins(suite)]
    notes += ["The parts before Gate are of the proposals with no rules."] * ("gate" in shown)
    notes += [note for key, note in _GATE_NOTES.items() if any(r.gate_basis == key for r in rows)]
    headers = ["Agent", *(each.capitalize() for each in shown)]
    yield Section("Attribution", headers, cells, caption=" ".join(notes))


def breakdown_table(suite: SuiteTables, kind: BreakdownKind) -> Iterator[Section]:
    """Each agent's results by period, symbol or the like."""
    cells = [
        [
            row.name,
            row.label,
            f"{row.days:,}",
            *[figure(row.exposure, "z.0%")] * (kind != "symbol"),
            *(_with_margin(row, name) for name in ("mean_return", "buy_and_hold", "excess")),
        ]
        for row in suite.breakdowns
        if row.kind == kind
    ]
    headers = ["Agent", kind.capitalize(), "Days", *["Net exposure"] * (kind != "symbol")]
    headers += ["Return", "Buy and hold", "Excess"]
    caption = f"{_margins(suite)} {_BREAKDOWN_NOTES.get(kind, '')}".strip()
    yield from [Section(f"By {kind}", headers, cells, 2, caption=caption)] if cells else []


def factor_tables(suite: SuiteTables) -> Iterator[Section]:
    """Each row's alpha against the factors, and its loadings."""
    rows = [row for row in suite.rows if row.factor_alpha is not None]
    if not rows:
        return
    cells = [
        [
            row.name,
            figure_with_range(row, "factor_alpha", "+.1%", "+.1%"),
            p_value(row.factor_alpha_p),
            figure(row.factor_r_squared, ".2f"),
            f"{row.factor_days:,}" + f" of {row.days:,}" * (row.factor_days != row.days),
        ]
        for row in rows
    ]
    caption = "Alpha is the yearly return that the factors do not explain, and R² the share of "
    caption += "the variance that they do. p is not corrected for the number of rows."
    yield Section("Factor alpha", ["Agent", "Alpha", "p", "R²", "Days"], cells, caption=caption)
    loadings: dict[str, dict[str, str]] = {row.name: {} for row in rows}
    for term in suite.factor_terms:
        loadings[term.name][term.factor] = f"{term.value:.2f}\n±{term.high - term.value:.2f}"
    names = [*loadings[rows[0].name]][1:]
    cells = [[row, *(own[name] for name in names)] for row, own in loadings.items()]
    yield Section("Factor loadings", ["Agent", *names], cells)
