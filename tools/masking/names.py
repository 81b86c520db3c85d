"""The names by which a text can give a symbol away."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from ...sim.errors import SettingError
from ...sim.yaml_files import read_yaml

Names = Mapping[str, list[str]]
"""For a symbol, or for a stand-in such as `a rival`, the names that it replaces."""

# A file that names no symbol lends it its stem, such as `prices` or `aapl_daily`.
_FILE_WORDS = re.compile(
    "(asset|bar|close|price|quote|sample|stock)s?|adj(usted)?|all|data|export|histor(y|ical)|input"
    "|market|ohlcv?|raw|table|test|train|daily|(hour|week|month)ly"
)


def is_word(symbol: str) -> bool:
    """Whether a symbol is an everyday word, which must stay as it is in a sentence."""
    return not symbol.isupper() and bool(_FILE_WORDS.fullmatch(symbol.lower()))


def tickers(symbol: str) -> list[str]:
    """The known tickers within a symbol, such as AAPL in `aapl.us`, `AAPL_2023` or `apple`."""
    parts = [symbol, *(each for each in re.split(r"[\W_]+", symbol) if len(each) > 2)]
    written = {each.lower() for each in parts if not is_word(each)}
    return [
        ticker
        for ticker, names in company_names().items()
        if written.intersection(map(str.lower, (ticker, *names)))
    ]


def known_names(symbol: str) -> list[str]:
    """The company's names for a symbol, such as Apple for AAPL; none if it is not known."""
    return [name for ticker in tickers(symbol) for name in company_names()[ticker]]


@cache
def company_names() -> Names:
    """The names of well-known companies, by ticker."""
    lines = Path(__file__).with_name("companies.txt").read_text("utf-8").splitlines()
    return {symbol: names.split(", ") for symbol, names in (line.split(": ") for line in lines)}


AliasesLike = str | os.PathLike[str] | Mapping[str, str | Sequence[str]]
"""Other names of each symbol, or a YAML file of them."""


def read_names(source: AliasesLike | None) -> Names:
    """Read an alias file or mapping, such as `AAPL: [Apple, iPhone, Tim Cook]`."""
    if source is None:
        return {}
    content: object = source
    if isinstance(source, str | os.PathLike):
        # Every value stays text: a code keeps its zeros, and the symbols ON and NO are no booleans.
        content = read_yaml(Path(source), "alias", as_text=True)  # pyright: ignore[reportUnknownArgumentType]
    try:
        given = TypeAdapter(dict[str, list[str] | str]).validate_python(content or {})
    except ValidationError:
        raise SettingError(
            "Aliases map a symbol to its names, a line each, such as: AAPL: [Apple, iPhone]"
        ) from None
    return {
        key: [name.strip() for name in (names.split(",") if isinstance(names, str) else names)]
        for key, names in given.items()
    }
