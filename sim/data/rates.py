"""Reading a risk-free rate: a number, or a series in any of the usual units."""

import numbers
import re
from pathlib import Path
from typing import TypeAlias

import numpy as np

from ..errors import BadValue, DataError, Unreadable
from ..market import Floats, Market
from ..risk_free import CARRIED_DAYS, RiskFree
from ..times import DAY
from ..values import ratio
from .column_names import key
from .dated_table import FRED_RATES, DatedColumn, DatedSource, DatedTable, read_dated
from .factors import returns_scale
from .files import SUFFIXES
from .options import ReadOptions

RiskFreeSource: TypeAlias = "float | DatedSource"
"""A yearly rate such as `0.04` or `"4%"`, or a file, DataFrame or Series of rates by date."""

_LOWEST, _HIGHEST = -0.2, 1.0
_HIGHEST_USUAL = 0.25
_PERIODS = {
    r"(\ba|per) (year|annum)|annual|yearly": 1,
    r"(\ba|per) month|monthly": 12,
    r"(\ba|per) day|daily": 252,
}


def read_risk_free(source: object, options: ReadOptions) -> tuple[RiskFree, list[str]]:
    """The rate that a `RiskFreeSource` stands for, and notes on how it was read."""
    if isinstance(source, numbers.Real) or (isinstance(source, str) and not names_file(source)):
        return RiskFree.constant(_number(source)), []
    table = read_dated(source, "risk_free", options)
    column = _rate_column(table)
    scale, periods = _unit(table, column)
    dates, values = table.dates, column.values * scale
    months = dates.astype("datetime64[M]")
    whole_months = table.rows_a_year <= 12 and bool((months == dates).all())
    following = (months + max(1, round(12 / table.rows_a_year))).astype("datetime64[D]")
    # A month's return is spread over its own days, so that the month earns just that.
    power = 365 * DAY / (following - dates) if whole_months and periods == 12 else periods
    with np.errstate(over="ignore", invalid="ignore"):
        rates: Floats = values if periods == 1 else (1 + values) ** power - 1
    given = np.isfinite(values)
    for row in np.flatnonzero(given & ~((rates > _LOWEST) & (rates < _HIGHEST))).tolist():
        raise DataError(
            f"{table.origin.at(row)}: {column.values[row]:g} would be {rates[row]:.0%} a year."
            f" Fix the row. {_how_to_state(column)}"
        )
    if whole_months and _is_from_fred(table, column):
        dates = following  # FRED dates a month's average on its first day, before it is known.
    lasts = int(365 // table.rows_a_year + CARRIED_DAYS) * DAY
    expiries = (dates + lasts).astype("datetime64[D]")
    found = RiskFree(dates[given], rates[given], expiries[given], table.origin.name)
    notes: list[str] = []
    if periods >= 252 and values[given].any() and _has_decimals(values[given], 4):
        notes.append(
            f"{table.origin.name} rounds {column.name} to 0.01% a day, so the risk-free rate may be"
            " off by 1.3% a year. The monthly file and FRED's DGS3MO are finer."
        )
    return found, notes


def later_rates(old: Market, new: Market) -> RiskFree | None:
    """The rate of a forward test's market, with that of `new` from its last bar on."""
    if new.risk_free is None:
        return old.risk_free
    if old.risk_free is None:
        raise DataError("The run has no risk-free rate, and cannot take one on midway.")
    return old.risk_free.followed_by(new.risk_free, old.times[-1])


def names_file(text: str) -> bool:
    """Whether the text is a path, as opposed to a number."""
    return text.lower().endswith(SUFFIXES) or Path(text[:200]).is_file()


def _number(given: numbers.Real | bool | str) -> float:
    advice = "give a yearly rate such as 4% or 0.04, or a file of rates"
    try:
        rate = ratio(given) if isinstance(given, str) else float(given)
    except Unreadable:
        raise BadValue("risk_free", given, advice) from None
    if isinstance(given, bool) or not _LOWEST < rate < _HIGHEST:
        raise BadValue("risk_free", given, advice)
    return rate


def _rate_column(table: DatedTable) -> DatedColumn:
    found = table.named("risk_free") or table.named("rate")
    found = found or [each for each in table.columns if each.name]
    if len(found) != 1 or any(found[0] is each for each in table.named("factor")):
        names = ", ".join(repr(each.name[:30]) for each in table.columns[:8])
        raise DataError(
            f"{table.origin.name} must have one column of rates, but has {names}. Name it rate."
        )
    if not np.isfinite(found[0].values).any():
        raise DataError(f"{table.origin.name} has no value of {found[0].name}.")
    return found[0]


def _is_from_fred(table: DatedTable, column: DatedColumn) -> bool:
    return column.name.upper() in FRED_RATES.split() or key(table.date_name) == "observationdate"


def _unit(table: DatedTable, column: DatedColumn) -> tuple[float, float]:
    """What makes fractions of the values, and how many of their periods make a year."""
    words = re.sub(r"[\W_]+", " ", column.name.lower().replace("/", " per "))
    stated = next((count for form, count in _PERIODS.items() if re.search(form, words)), None)
    if stated == 252 and table.rows_a_year == 365:
        stated = 365
    values = column.values[np.isfinite(column.values)]
    largest, is_rf = float(abs(values).max()), any(column is c for c in table.named("risk_free"))
    if is_rf and table.named("factor"):
        return column.scale or returns_scale(table), stated or table.rows_a_year
    if is_rf and table.packed and not table.date_name:
        return column.scale or 0.01, stated or table.rows_a_year
    if not largest:
        return 1.0, 1
    scale = column.scale or _yearly_scale(table, column, values, is_rf)
    if stated and (column.scale or (scale and stated == 1)):
        return scale or 1.0, stated
    # So small a rate is more likely the return of one row, unless it is known to be yearly.
    small = bool(scale) and largest * (scale or 1) * table.rows_a_year < _HIGHEST_USUAL
    yearly = _is_from_fred(table, column) or (column.scale is not None and not is_rf)
    if scale and not stated and (yearly or not small or largest >= 1):
        return scale, 1
    row = int(np.nanargmax(abs(column.values)))
    raise DataError(
        f"{table.origin.at(row)}: the unit of {largest:g} is not clear. {_how_to_state(column)}"
    )


def _yearly_scale(
    table: DatedTable, column: DatedColumn, values: Floats, is_rf: bool
) -> float | None:
    """0.01 or 1, if as yearly rates the values can only be in percent or only in decimals."""
    largest = float(abs(values).max())
    # Rates are quoted in percent to two or three places, which as decimals are four or five.
    as_decimals = largest < _HIGHEST_USUAL and not _has_decimals(values, 3)
    if _is_from_fred(table, column):
        return None if as_decimals else 0.01
    return 0.01 if largest >= 1 else 1.0 if as_decimals and not is_rf else None


def _has_decimals(values: Floats, places: int) -> bool:
    return bool(np.allclose(values, values.round(places), rtol=0, atol=1e-9))


def _how_to_state(column: DatedColumn) -> str:
    return (
        f"To state the unit, rename {column.name[:30]!r} to percent_a_year (5 is 5%),"
        " decimal_a_year (0.05 is 5%), or the same with _a_month or _a_day."
    )
