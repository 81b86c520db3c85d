"""Alpha against factor returns: least squares, with Newey and West's standard errors."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from ...sim import calendar
from ...sim.data.factors import Factors
from ...sim.errors import DataError
from ...sim.market import Floats
from ...sim.risk_free import Days
from ...sim.times import DAY, month_ends

SPARE_RETURNS = 20
"""A regression needs this many more returns than it has terms."""

DaySpan = tuple[np.datetime64, np.datetime64]
"""The dates of a run's first and last bar."""


@dataclass(frozen=True)
class Term:
    """A coefficient with its standard error, its interval and its two-sided p-value."""

    value: float
    error: float
    low: float
    high: float
    p_value: float


@dataclass(frozen=True)
class FactorFit:
    """What factors explain of some returns. `alpha` is yearly."""

    alpha: Term
    loadings: dict[str, Term]
    r_squared: float
    days: int
    """How many of the days' returns went into it, alone or compounded with others."""
    risk_free: float
    """The mean yearly rate that the returns were taken over."""


def newey_west_lags(count: int) -> int:
    """The usual number of lags for so many returns (Newey and West 1994)."""
    return math.floor(4 * (count / 100) ** (2 / 9))


def factor_fit(
    days: Days,
    returns: Floats,
    spans: Iterable[DaySpan],
    factors: Factors,
    confidence: float = 0.95,
) -> FactorFit:
    """Regress daily `returns`, less the factors' risk-free rate, on the factors.

    `spans` are those of the runs that the returns came from. Where one side has a date that the
    other lacks, it is compounded up to the next date that both have.
    """
    rates = np.zeros(len(factors.dates)) if factors.risk_free is None else factors.risk_free
    table = np.column_stack([rates, factors.returns])
    parts = [_paired(days, returns, span, factors, table) for span in _joined(spans)]
    ends, counts, rows = (np.concatenate(each) for each in zip(*parts, strict=True))
    known = np.isfinite(rows).all(axis=1)
    own, rate, design = rows[known, 0], rows[known, 1], rows[known, 1:]
    design[:, 0] = 1
    if len(own) < (needed := design.shape[1] + SPARE_RETURNS):
        unit = "months" if factors.monthly else "returns"
        raise DataError(f"it shares {len(own)} {unit} with the factors, and needs {needed}")
    if np.linalg.matrix_rank(design) < design.shape[1]:
        raise DataError("on its days one factor is constant, or is made of the others")
    a_year = calendar.bars_a_year(ends[known].astype("datetime64[us]"))
    values, errors, r_squared = _least_squares(own - rate, design)
    values[0], errors[0] = values[0] * a_year, errors[0] * a_year
    alpha, *loadings = _terms(values, errors, len(own) - len(values), confidence)
    named = dict(zip(factors.names, loadings, strict=True))
    return FactorFit(alpha, named, r_squared, int(counts[known].sum()), float(rate.mean() * a_year))


def _joined(spans: Iterable[DaySpan]) -> list[DaySpan]:
    """The stretches of time that some run covers. No return crosses from one to the next."""
    joined: list[DaySpan] = []
    for first, last in sorted(set(spans)):
        if joined and first <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(joined[-1][1], last)
        else:
            joined.append((first, last))
    return joined


def _paired(
    days: Days, returns: Floats, span: DaySpan, factors: Factors, table: Floats
) -> tuple[Days, Floats, Floats]:
    """For each step between dates that both sides have: its end, its days, and all its returns."""
    within = (days > span[0]) & (days <= span[1])
    dates = np.append(span[0], days[within])
    closes = _month_closes(dates) if factors.monthly else dates
    shared, own, theirs = np.intersect1d(closes, factors.dates, return_indices=True)
    if len(shared) < 2:
        return shared[:0], np.empty(0), np.empty((0, 1 + table.shape[1]))
    growth = np.multiply.reduceat(1 + returns[within][: own[-1]], own[:-1])
    others = np.multiply.reduceat(1 + table[1 : theirs[-1] + 1], theirs[:-1])
    return shared[1:], np.diff(own).astype(float), np.column_stack([growth, others]) - 1


def _month_closes(dates: Days) -> Days:
    """The last of each month's dates as that month's last day, and the others as NaT."""
    ends = month_ends(dates)
    is_whole = not np.busday_count(dates[-1:] + DAY, ends[-1:] + DAY).any()
    is_last = np.append(ends[1:] != ends[:-1], is_whole)
    return np.where(is_last, ends, np.datetime64("NaT", "D"))


def _least_squares(target: Floats, design: Floats) -> tuple[Floats, Floats, float]:
    """The coefficients, their standard errors, and R squared."""
    count, terms = design.shape
    inverse = np.linalg.pinv(design)
    values = inverse @ target
    left = target - design @ values
    # Each return's share of the error in each coefficient.
    shares, lags = inverse * left, newey_west_lags(count)
    variance = (shares**2).sum(axis=1)
    for lag in range(1, lags + 1):
        variance += 2 * (1 - lag / (lags + 1)) * (shares[:, lag:] * shares[:, :-lag]).sum(axis=1)
    errors = np.sqrt(np.maximum(variance, 0) * count / (count - terms))
    total = float(target.var() * count)
    return values, errors, 1 - float(left @ left) / total if total else 0.0


def _terms(values: Floats, errors: Floats, freedom: int, confidence: float) -> Iterator[Term]:
    from scipy.special import stdtr, stdtrit

    reach = float(stdtrit(freedom, (1 + confidence) / 2))
    for value, error in zip(values.tolist(), errors.tolist(), strict=True):
        # In a perfect fit both are rounding, and their ratio means nothing.
        p_value = 2 * float(stdtr(freedom, -abs(value) / max(error, 1e-12)))
        yield Term(value, error, value - reach * error, value + reach * error, p_value)
