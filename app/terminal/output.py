"""What commands print: results on stdout, everything else on stderr.

Text from users, feeds and models is never read as markup, and never reaches the terminal with its
control characters.
"""

import dataclasses
import json
import math
import sys
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from contextvars import ContextVar
from datetime import date, time
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, TextIO, cast

import typer

from ...evals.formatting import NOTHING, plain

if TYPE_CHECKING:
    import numpy as np
    from pydantic import JsonValue
    from rich.console import Console, RenderableType
    from rich.table import Table

JsonFlag = Annotated[bool, typer.Option("--json", description="Print one JSON value on stdout.")]

_json_stream: ContextVar[TextIO] = ContextVar("tradetrial_json")


def jsonable(value: object) -> "JsonValue":
    """`value` in JSON's own types. NaN, infinity and pandas' missing values become null."""
    if value is None or isinstance(value, str | bool | int):
        return value
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Mapping):
        pairs = cast("Mapping[object, object]", value).items()
        return {str(key): jsonable(each) for key, each in pairs}
    if isinstance(value, list | tuple):
        return [jsonable(each) for each in cast("Sequence[object]", value)]
    if hasattr(value, "tolist"):
        array = cast("np.ndarray", value)
        is_time = array.dtype.kind == "M"
        return jsonable((array.astype("datetime64[us]") if is_time else array).tolist())
    if dataclasses.is_dataclass(value):
        return {key.name: jsonable(getattr(value, key.name)) for key in dataclasses.fields(value)}
    return str(value)


@contextmanager
def only_json() -> Generator[None]:
    """Keep stdout for `print_json`. What a user's agent prints goes to stderr."""
    token = _json_stream.set(sys.stdout)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        _json_stream.reset(token)


def print_json(value: object) -> None:
    """Print `value` as the command's one JSON value on stdout."""
    text = json.dumps(jsonable(value), indent=2, allow_nan=False)
    print(text, file=_json_stream.get(sys.stdout), flush=True)


def console(*, stderr: bool = False) -> "Console":
    """A rich console that reads no markup."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def show(*parts: "RenderableType") -> None:
    """Print text and tables on stdout. Text is not wrapped, so that commands can be copied."""
    from rich.text import Text

    terminal = console()
    for part in parts:
        if isinstance(part, str):
            terminal.print(plain(part), soft_wrap=True)
            continue
        for segments in terminal.render_lines(part, pad=False):
            line = Text.assemble(*((each.text, each.style or "") for each in segments))
            line.rstrip()
            terminal.print(line, soft_wrap=True)


def note(message: object) -> None:
    """Print one line on stderr."""
    sys.stderr.write(" ".join(line.strip() for line in plain(message).splitlines()) + "\n")


def table(
    headers: Sequence[str], rows: Iterable[Sequence[object]], *, right: Iterable[int] = ()
) -> "Table":
    """A table that folds long cells and never cuts them. `right` lists the columns of numbers."""
    from rich import box
    from rich.table import Table
    from rich.text import Text

    numeric = set(right)
    grid = Table(
        box=box.SIMPLE_HEAD,
        show_header=any(headers),
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
    )
    for index, header in enumerate(headers):
        side = "right" if index in numeric else "left"
        grid.add_column(Text(plain(header)), justify=side, overflow="fold")
    for row in rows:
        grid.add_row(*(Text(NOTHING if cell is None else plain(cell)) for cell in row))
    return grid
