"""A rulebook: the rules that every proposal must pass, from Python or YAML."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from ...sim.errors import SettingError, unknown
from ...sim.yaml_files import read_yaml
from .. import rules as stock
from ..parts import as_settings, build, docstring, listed, settings_of
from ..rules import RULES, Rule
from ..user_code import is_reference, load_object

_NULLS = ("", "~", "null", "none", "None", None)
_SWITCHES: dict[Any, bool | None] = {
    **dict.fromkeys(_NULLS),
    **dict.fromkeys(("true", "yes", "on"), True),
    **dict.fromkeys(("false", "no", "off"), False),
}


def rule_name(rule: Rule) -> str:
    return getattr(getattr(rule, "func", rule), "__name__", type(rule).__name__)


def is_built_in(rule: Rule) -> bool:
    return RULES.get(rule_name(rule)) is type(rule)


def quotes_prices(rule: Rule | None) -> bool:
    """Whether a rule's words may hold a real price, which a masked model must not read."""
    return rule is not None and getattr(rule, "quotes_prices", not is_built_in(rule))


@dataclass(frozen=True, init=False)
class Rulebook:
    rules: tuple[Rule, ...]

    def __init__(self, *rules: Rule) -> None:
        for rule in rules:
            if isinstance(rule, type):
                raise SettingError(f"{rule.__name__} is a class: pass {rule.__name__}(...).")
            if not callable(rule) and not hasattr(rule, "on_bar"):
                raise SettingError(
                    f"A rule is called as rule(order, view), and {rule!r:.40} is not."
                )
        object.__setattr__(self, "rules", rules)

    @classmethod
    def default(cls, *more: Rule) -> "Rulebook":
        """The default rules, and then `more`. One of a default rule's kind replaces it."""
        limits = stock.MaxWeight(0.5), stock.StopLoss(0.02, 0.10), stock.DrawdownHalt(0.15, 20)
        usual = stock.LongOnly(), stock.NoLeverage(), *limits
        kinds = {type(rule) for rule in more}
        return cls(*(rule for rule in usual if type(rule) not in kinds), *more)

    def amended(self, changes: Mapping[str, Any]) -> "Rulebook":
        """With rules changed, added or switched off by name, and the others as they are:
        `{"MaxWeight": 0.25, "StopLoss": {"most": 0.05}, "DrawdownHalt": False}`."""
        rules = list(self.rules)
        for name, given in changes.items():
            places = [
                at for at, rule in enumerate(rules) if _plain(rule_name(rule)) == _plain(name)
            ]
            if len(places) > 1:
                raise SettingError(f"The rulebook has {name} more than once. Give a whole one.")
            at = places[0] if places else len(rules)
            if _switch(given) is None or _switch(given) is False:
                if not places:
                    raise SettingError(unknown("rule", name, map(rule_name, rules)))
                del rules[at]
                continue
            if places and not is_built_in(rules[at]):
                raise SettingError(f"{name} is your own rule: edit it, or set it to off.")
            if places and isinstance(given, Mapping):
                given = {**settings_of(rules[at]), **as_settings(given, name)}
            rules[at : at + 1] = _rules(name, given, Path())
        return Rulebook(*rules)

    def describe(self, symbols: Sequence[str] = ()) -> list[tuple[Rule, str]]:
        """Each rule with the sentence that tells a model of it, in a run of these symbols."""
        told: list[tuple[Rule, str]] = []
        for rule in self.rules:
            if symbols and isinstance(rule, stock.AllowedSymbols):
                # A symbol from outside the run has no alias, and would hint at those that do.
                here = {*map(str.upper, rule.symbols)} & {*map(str.upper, symbols)}
                rule = stock.AllowedSymbols(tuple(sorted(here)) or ("none",))
            own: Any = getattr(rule, "describe", None)
            doc = docstring(getattr(rule, "func", rule)).split("\n\n")[0]
            told.append((rule, " ".join(str(own() if own else doc or rule_name(rule)).split())))
        return told

    def to_json(self) -> list[dict[str, Any]] | None:
        """What `load_rulebook` takes back, or None if some rule is a user's own."""
        if not all(map(is_built_in, self.rules)):
            return None
        return [{rule_name(rule): settings_of(rule)} for rule in self.rules]

    def __str__(self) -> str:
        if self == Rulebook.default() or not self.rules:
            return "default" if self.rules else "none"
        return ", ".join(map(_label, self.rules))


def _label(rule: Rule) -> str:
    values: Mapping[str, Any] = settings_of(rule) if is_built_in(rule) else {}
    # Where some settings are left out, the place of the others does not say which they are.
    named = [*values][1:] if None in values.values() else []
    shown = ", ".join(
        f"{key}={value}" if key in named else str(value)
        for key, value in values.items()
        if value is not None
    )
    return f"{rule_name(rule)}({shown})" if shown else rule_name(rule)


def _plain(name: Any) -> str:
    return re.sub("[-_ ]", "", str(name)).lower()


def _switch(given: Any) -> Any:
    return _SWITCHES.get(given.lower(), given) if isinstance(given, str) else given


RulebookLike = Rulebook | str | os.PathLike[str] | Sequence[object] | Mapping[str, object]
"""A rulebook, `default`, `none`, a YAML file, `FILE.py:NAME`, or what such a file would hold."""


def _rules(name: Any, given: Any, folder: Path) -> Sequence[Rule]:
    """The rules that one line of a rulebook names, such as `MaxWeight: 0.5`."""
    switch, plain = _switch(given), _plain(name)
    if plain == "default":
        return () if switch is False else Rulebook.default().rules
    by_plain = {each.lower(): rule for each, rule in RULES.items()}
    make = load_object(str(folder / name), "rule") if is_reference(name) else by_plain.get(plain)
    if make is None:
        raise SettingError(unknown("rule", name, RULES))
    takes_symbols = make is stock.AllowedSymbols
    if switch is False and not takes_symbols:
        return ()
    if not isinstance(make, type):
        if switch not in (None, True):
            raise SettingError(f"{name} is not a class, so it takes no settings.")
        return make.rules if isinstance(make, Rulebook) else [make]
    try:
        if isinstance(given, Mapping):
            settings = as_settings(given, name).items()
            return [build(make, **{key: each for key, each in settings if each not in _NULLS})]
        if takes_symbols:
            return [build(make, given or ())]
        if isinstance(given, str) and re.fullmatch(r"\d+,\d+ ?%?", given):
            raise SettingError(f"{given} is ambiguous. Write a decimal point, or a list in [ ].")
        return [build(make) if switch is None or switch is True else build(make, *listed(given))]
    except SettingError as error:
        named = make.__name__ in str(error)
        raise SettingError(str(error) if named else f"{make.__name__}: {error}") from None


def load_rulebook(source: Any) -> Rulebook:
    """Take `default`, `none`, a YAML file, `FILE.py:NAME`, or what such a YAML file would hold."""
    if isinstance(source, Rulebook):
        return source
    named = os.fspath(cast(str, source)) if isinstance(source, os.PathLike) else source
    if named is None or named is False or (isinstance(named, str) and named.lower() == "none"):
        return Rulebook()
    if is_reference(named):
        found = load_object(named, "rulebook")
        return _from_list([named] if isinstance(found, type) else found, Path())
    if isinstance(named, str) and named.lower() != "default":
        return _from_file(Path(named).expanduser())
    return _from_list(named, Path())


def _from_list(source: Any, folder: Path) -> Rulebook:
    if isinstance(source, Mapping) and list(cast(Any, source)) in (["rules"], ["rulebook"]):
        (source,) = cast(Any, source).values()
    lines: list[tuple[str, Sequence[Rule]]] = []
    for entry in listed(source):
        if isinstance(entry, Mapping):
            pairs = cast(Mapping[Any, Any], entry).items()
            lines += [(_plain(name), _rules(name, given, folder)) for name, given in pairs]
        elif isinstance(entry, str):
            # With no space after its colon, YAML takes `MaxWeight:0.5` for one word.
            name, _, given = (entry, "", "") if is_reference(entry) else entry.partition(":")
            lines.append((_plain(name), _rules(name, given, folder)))
        elif isinstance(entry, Rulebook):
            lines.append(("", entry.rules))
        else:
            lines.append((_plain(type(entry).__name__), [entry]))
    # A default rule that has a line of its own gives way to it, or the stricter would bind unseen.
    named = {name for name, _ in lines}
    return Rulebook(
        *(
            rule
            for name, rules in lines
            for rule in rules
            if name != "default" or _plain(rule_name(rule)) not in named
        )
    )


def _from_file(path: Path) -> Rulebook:
    if not path.suffix and not path.exists():
        raise SettingError(f"Unknown rulebook {str(path)!r}. Give default, none or a YAML file.")
    # As text, so that the symbols ON and 0700 stay as they are. Each rule converts its own values.
    content = read_yaml(path, "rulebook", as_text=True)
    try:
        rulebook = _from_list(content, path.parent) if isinstance(content, list | dict) else None
        if rulebook is None or not rulebook.rules:
            raise SettingError("It lists no rules. Write one a line, such as: - MaxWeight: 0.5")
    except SettingError as error:
        raise SettingError(f"{path}: {error}") from None
    return rulebook
