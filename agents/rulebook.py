"""A rulebook: the rules that every proposal must pass, from Python or YAML."""

import inspect
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from ..sim.errors import SettingError, unknown
from ..tools.documents import read_yaml
from . import rules as stock
from .loading import is_reference, load_object
from .parts import build, settings_of
from .rules import RULES, Rule


def rule_name(rule: Rule) -> str:
    return getattr(rule, "__name__", type(rule).__name__)


def is_stock(rule: Rule) -> bool:
    return RULES.get(rule_name(rule)) is type(rule)


@dataclass(frozen=True, init=False)
class Rulebook:
    rules: tuple[Rule, ...]

    def __init__(self, *rules: Rule) -> None:
        for rule in rules:
            if isinstance(rule, type):
                raise SettingError(f"{rule.__name__} is a class: pass {rule.__name__}(...).")
            if not callable(rule):
                raise SettingError(
                    f"A rule is called as rule(order, view), and {rule!r:.40} is not."
                )
        object.__setattr__(self, "rules", rules)

    @classmethod
    def default(cls, *more: Rule) -> "Rulebook":
        """The default rules, and then `more`."""
        limits = stock.MaxWeight(0.5), stock.StopLoss(0.02, 0.10), stock.DrawdownHalt(0.15, 20)
        return cls(stock.LongOnly(), stock.NoLeverage(), *limits, *more)

    def describe(self) -> list[tuple[Rule, str]]:
        """Each rule with the sentence that tells a model of it."""
        told: list[tuple[Rule, str]] = []
        for rule in self.rules:
            own: Any = getattr(rule, "describe", None)
            doc = inspect.getdoc(rule) or ""
            # A dataclass with no docstring is given its signature as one.
            doc = "" if doc.startswith(f"{rule_name(rule)}(") else doc.split("\n\n")[0]
            told.append((rule, " ".join(str(own() if own else doc or rule_name(rule)).split())))
        return told

    def to_json(self) -> list[dict[str, Any]] | None:
        """What `load_rulebook` takes back, or None if some rule is a user's own."""
        if not all(map(is_stock, self.rules)):
            return None
        return [{rule_name(rule): settings_of(rule)} for rule in self.rules]

    def __str__(self) -> str:
        if self == Rulebook.default() or not self.rules:
            return "default" if self.rules else "none"
        return ", ".join(map(_label, self.rules))


def _label(rule: Rule) -> str:
    values = settings_of(rule).values() if is_stock(rule) else ()
    shown = ", ".join(str(value) for value in values if value is not None)
    return f"{rule_name(rule)}({shown})" if shown else rule_name(rule)


def _rules(name: Any, given: Any) -> Sequence[Rule]:
    if name == "default":
        return Rulebook.default().rules if given is not False else ()
    plain = str(name).replace("_", "").replace("-", "").replace(" ", "").lower()
    by_plain = {each.lower(): rule for each, rule in RULES.items()}
    make = load_object(name, "rule") if is_reference(name) else by_plain.get(plain)
    if make is None:
        raise SettingError(unknown("rule", name, RULES))
    if given is False:
        return ()
    if not isinstance(make, type):
        return make.rules if isinstance(make, Rulebook) else [make]
    if isinstance(given, Mapping):
        return [
            build(make, **{str(key): each for key, each in cast(Mapping[Any, Any], given).items()})
        ]
    if isinstance(given, list) and make is not stock.AllowedSymbols:
        return [build(make, *cast(list[Any], given))]
    return [build(make) if given is None or given is True else build(make, given)]


def load_rulebook(source: Any) -> Rulebook:
    """Take `default`, `none`, a YAML file, `FILE.py:NAME`, or what such a YAML file would hold."""
    if isinstance(source, Rulebook):
        return source
    if source is None or source is False or str(source).lower() in ("none", "default"):
        return Rulebook.default() if str(source).lower() == "default" else Rulebook()
    if is_reference(source):
        found = load_object(source, "rulebook")
        return found if isinstance(found, Rulebook) else Rulebook(*_rules(source, None))
    if isinstance(source, str | os.PathLike):
        return _from_file(Path(cast(str, source)))
    if isinstance(source, Mapping):
        source = cast(Any, source)
        source = source["rules"] if list(source) == ["rules"] else [source]
    found: list[Rule] = []
    for entry in cast(list[Any], source) if isinstance(source, list | tuple) else [source]:
        if isinstance(entry, Mapping):
            found += [rule for pair in cast(Any, entry).items() for rule in _rules(*pair)]
        else:
            found += [cast(Rule, entry)] if callable(entry) else _rules(entry, None)
    return Rulebook(*found)


def _from_file(path: Path) -> Rulebook:
    if not path.suffix and not path.exists():
        raise SettingError(f"Unknown rulebook {str(path)!r}. Give default, none or a YAML file.")
    content = read_yaml(path, "rulebook")
    try:
        if not content or not isinstance(content, list | dict):
            raise SettingError("It lists no rules. Write one a line, such as: - MaxWeight: 0.5")
        return load_rulebook(content)
    except SettingError as error:
        raise SettingError(f"{path}: {error}") from None
