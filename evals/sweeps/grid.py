"""From the values of each parameter to the list of parameter sets."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from types import SimpleNamespace

import numpy as np

from ...sim.errors import SettingError
from ...sim.tracebacks import explain

MOST_SETS = 100_000

Grid = Mapping[str, Iterable[object]]
"""The values to try for each parameter, such as `{"fast": range(5, 30)}`."""

Parameters = dict[str, object]
"""A parameter set: one value for each name in the grid."""

Where = Callable[[SimpleNamespace], object]
"""Says whether to keep a set. It gets the parameters as attributes."""


def _values(name: str, given: Iterable[object]) -> list[object]:
    if isinstance(given, str | bytes | Mapping) or not hasattr(given, "__iter__"):
        raise SettingError(f"The grid's {name} must be a list or a range, such as range(5, 30).")
    values: list[object] = [
        each.item() if isinstance(each, np.number | np.bool_) else each
        for each in itertools.islice(given, MOST_SETS + 1)
    ]
    if not values:
        raise SettingError(f"The grid has no values for {name}.")
    if len(values) > MOST_SETS:
        raise _too_many(f"over {MOST_SETS:,} values for {name}")
    try:
        return list(dict.fromkeys(values))
    except TypeError:
        raise SettingError(f"The grid's {name} holds a list or a mapping. Use tuples.") from None


def _too_many(size: str) -> SettingError:
    return SettingError(
        f"The grid has {size}, and a sweep takes at most {MOST_SETS:,} parameter sets. "
        "Take larger steps."
    )


def expand(grid: Grid, where: Where | None = None) -> list[Parameters]:
    """Every combination that `where` admits, with the last parameter changing fastest."""
    if not hasattr(grid, "items") or not grid:
        raise SettingError("A sweep needs a grid, such as {'fast': range(5, 30)}.")
    axes = {name: _values(name, given) for name, given in grid.items()}
    if (count := math.prod(map(len, axes.values()))) > MOST_SETS:
        raise _too_many(f"{count:,} parameter sets")
    sets = [dict(zip(axes, each, strict=True)) for each in itertools.product(*axes.values())]
    if where is None:
        return sets
    try:
        sets = [each for each in sets if where(SimpleNamespace(**each))]
    except Exception as error:
        raise explain(error, "where") from error
    if not sets:
        raise SettingError("where admits none of the grid's parameter sets.")
    return sets


def covering_sets(sets: list[Parameters]) -> list[Parameters]:
    """A few of the sets, which between them hold every value of every parameter."""
    holders = [{each[name]: index for index, each in enumerate(sets)} for name in sets[0]]
    return [sets[index] for index in sorted({i for each in holders for i in each.values()})]


def describe_set(parameters: Parameters) -> str:
    """A set as text, such as `fast=5, slow=30`."""
    return ", ".join(f"{name}={value}" for name, value in parameters.items())
