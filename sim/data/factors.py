"""Factor returns, from Kenneth French's files or from any table of returns by date."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias, cast

import numpy as np

from ..errors import DataError, SettingError
from ..market import Floats
from ..risk_free import Days
from ..times import DAY, month_ends
from .dated_table import DatedColumn, DatedSource, DatedTable, plain_name, read_dated
from .options import ReadOptions

FactorSources: TypeAlias = "DatedSource | Sequence[DatedSource]"
"""A file or a DataFrame of factor returns, or several to join by date."""

# Read as fractions, returns in percent have a yearly volatility of some hundreds of percent.
_MOST_AS_DECIMALS, _LEAST_AS_PERCENT, _TOO_CALM_FOR_PERCENT = 1.5, 2.5, 0.5
_HIGHEST_RATE = 1.0


@dataclass(frozen=True, eq=False)
class Factors:
    """Returns as fractions, each from the row before it to its own date. NaN is missing."""

    dates: Days
    """A month has its last day."""
    names: tuple[str, ...]
    returns: Floats
    """`[row, factor]`."""
    risk_free: Floats | None
    """The column `RF`, if there is one."""
    monthly: bool


def read_factors(sources: FactorSources, options: ReadOptions | None = None) -> Factors:
    """Read one table of factor returns, or join several by date."""
    listed = cast("Sequence[object]", sources) if isinstance(sources, list | tuple) else [sources]
    tables = [read_dated(each, "factors", options or ReadOptions.of()) for each in listed]
    if not tables:
        raise SettingError("factors names no file.")
    if len({min(each.rows_a_year, 252) for each in tables}) > 1:
        names = " and ".join(each.origin.name for each in tables)
        raise DataError(f"{names} must all be daily, all weekly or all monthly.")
    if tables[0].rows_a_year < 12:
        raise DataError(f"{tables[0].origin.name} must have a row for each day, week or month.")
    monthly = tables[0].rows_a_year == 12
    ends = [_month_ends(each) if monthly else each.dates for each in tables]
    dates = np.unique(np.concatenate(ends))
    factors: dict[str, tuple[str, Floats]] = {}
    rates: list[Floats] = []
    for table, own in zip(tables, ends, strict=True):
        scale, rate = returns_scale(table), table.named("risk_free")[:1]
        for column in table.columns:
            values = np.full(len(dates), np.nan)
            values[dates.searchsorted(own)] = column.values * (column.scale or scale)
            if any(column is each for each in rate):
                rates.append(_checked_rate(values, column, table))
            elif not column.name or plain_name(column.name) == "unnamed0":
                continue  # The row numbers that pandas writes.
            elif (name := plain_name(column.name)) in factors:
                raise DataError(
                    f"{table.origin.name} gives the factor {column.name} a second time."
                )
            else:
                factors[name] = column.name, values
    if not factors:
        raise DataError(f"{tables[0].origin.name} has no column of factor returns.")
    returns = np.column_stack([values for _, values in factors.values()])
    # After a hole in the dates, the return since the row before is not known.
    gaps = np.diff(dates) / DAY
    returns[1:][gaps > 1.5 * 365 / tables[0].rows_a_year + 6] = np.nan
    names = tuple(name for name, _ in factors.values())
    return Factors(dates, names, returns, rates[0] if rates else None, monthly)


def returns_scale(table: DatedTable) -> float:
    """0.01 if the table's factors are in percent, and 1 if in decimals, judged by their size."""
    rates = table.named("risk_free")
    columns = [each for each in table.columns if not any(each is rate for rate in rates)]
    columns = [each for each in columns if plain_name(each.name) not in ("", "unnamed0")]
    sizes: dict[str, float] = {}
    for column in columns:
        values = column.values[np.isfinite(column.values)]
        if column.scale is None and values.any():
            sizes[column.name] = float(np.sqrt(np.mean(values**2) * table.rows_a_year))
            if len(values) > 20 and values.min() >= 0:
                raise DataError(
                    f"{table.origin.name}: {column.name} is never negative, so it holds no factor"
                    " returns. Give returns and not levels, and name a risk-free rate RF."
                )
    if not sizes:
        return next((each.scale for each in columns if each.scale), 1.0)
    if max(sizes.values()) < _MOST_AS_DECIMALS:
        return 1.0
    if max(sizes.values()) > _LEAST_AS_PERCENT and min(sizes.values()) > _TOO_CALM_FOR_PERCENT:
        return 0.01
    name = min(sizes, key=lambda each: sizes[each])
    raise DataError(
        f"{table.origin.name}: {name} could be in percent or in decimals. Say which in the header,"
        f" as '{name} (percent)' or '{name} (decimal)'."
    )


def _month_ends(table: DatedTable) -> Days:
    months = table.dates.astype("datetime64[M]")
    for row in np.flatnonzero(months[1:] == months[:-1]).tolist():
        raise DataError(f"{table.origin.at(row + 1)} is a second row for {months[row]}.")
    return month_ends(table.dates)


def _checked_rate(values: Floats, column: DatedColumn, table: DatedTable) -> Floats:
    if (abs(values) * table.rows_a_year > _HIGHEST_RATE).any():
        raise DataError(
            f"{table.origin.name}: {column.name} is over 100% a year. It must be the return of one"
            " row, in the same unit as the factors."
        )
    return values
