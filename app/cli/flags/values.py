"""The flag values that the command line reads itself. It passes all others on as text.

The readers are imported late, because their packages load numpy, which --help does without.
"""

from collections.abc import Generator, Iterable
from contextlib import contextmanager

import typer


@contextmanager
def _as_misuse(before: str = "") -> Generator[None]:
    from ....sim.errors import Unreadable

    try:
        yield
    except Unreadable as error:
        raise typer.BadParameter(f"{before}{error}.") from None


def count(text: str) -> int:
    """The whole number of a flag that is no setting of a run, such as `--port`."""
    from ....sim import values

    with _as_misuse(f"{text!r} cannot be read: "):
        # typer passes a flag's default through its reader too, as it is.
        return values.count(str(text))


def pairs(texts: Iterable[str] | None, shape: str) -> dict[str, str]:
    """The values of a repeated flag, each written as `shape` shows, as a mapping."""
    from ....sim import values

    with _as_misuse("Bad flag: "):
        return values.pairs(texts or (), shape)


def names(text: str | None) -> list[str]:
    """The names in a flag such as `--symbols AAPL,MSFT`."""
    from ....sim import values

    return values.names(text or "")


def setting(text: str) -> object:
    """One value of `--set` or `--grid`."""
    from ....agents.setting_values import from_yaml

    with _as_misuse():
        return from_yaml(text)


def nested(texts: Iterable[str] | None) -> dict[str, object]:
    """The values of `--set`, with `a.b=1` as `{"a": {"b": 1}}`."""
    from ....graphs import registry

    return registry.nested({key: setting(text) for key, text in pairs(texts, "KEY=VALUE").items()})
