"""Reading the small YAML files in which users write settings."""

import re
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, cast

import yaml

from .errors import SettingError

MOST_BYTES = 1_000_000
MOST_NODES = 50_000
MOST_DEPTH = 32
MOST_DIGITS = 30

_CORE = "tag:yaml.org,2002:"
_NUMBERS = (f"{_CORE}int", f"{_CORE}float")
_NOT_DECIMAL = re.compile(r"[-+]?0[\d_]+|.*:.*")
"""YAML would make 0700 into 448, and 5:30 into 330."""


class _Size(NamedTuple):
    """Of a value with its aliases written out."""

    nodes: int
    characters: int
    depth: int


class _YamlLoader(yaml.SafeLoader):
    """Refuses what would load wrongly or without end: repeated keys, deep nests, alias bombs."""

    def __init__(self, text: bytes, as_text: bool) -> None:
        super().__init__(text)
        self._as_text = as_text
        self._sizes: dict[yaml.Node, _Size] = {}
        self._depth = 0

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        event = cast(Any, self).peek_event()
        if getattr(event, "tag", None) not in (None, f"{_CORE}str"):
            _refuse(event, "a value that starts with ! needs quotes")
        self._check(event, _Size(len(self._sizes), 0, self._depth))
        self._depth += 1
        node = super().compose_node(parent, index)
        assert node is not None
        self._depth -= 1
        if not isinstance(event, yaml.AliasEvent):
            self._sizes[node] = self._check(node, self._measure(node))
        elif node not in self._sizes:
            _refuse(event, "this value holds itself")
        return node

    def _measure(self, node: yaml.Node) -> _Size:
        if isinstance(node, yaml.ScalarNode):
            self._settle(node)
            return _Size(1, len(node.value), 0)
        parts = node.value
        if isinstance(node, yaml.MappingNode):
            seen: set[str] = set()
            for key, _ in parts:
                if not isinstance(key, yaml.ScalarNode) or key.value in seen:
                    _refuse(key, "this key is given twice, or is not plain text")
                seen.add(key.value)
            parts = [each for pair in parts for each in pair]
        sizes = [self._sizes[each] for each in parts]
        return _Size(
            1 + sum(each.nodes for each in sizes),
            sum(each.characters for each in sizes),
            1 + max((each.depth for each in sizes), default=0),
        )

    def _settle(self, node: yaml.ScalarNode) -> None:
        """Decide whether a value is text."""
        try:
            # JSON writes an emoji as two escapes.
            node.value = node.value.encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeError:
            _refuse(node, "this text holds half of a character")
        if "\0" in node.value:
            _refuse(node, "this text holds a NUL character")
        if self._as_text or (node.tag in _NUMBERS and _NOT_DECIMAL.fullmatch(node.value)):
            node.tag = f"{_CORE}str"
        elif node.tag == f"{_CORE}int" and len(node.value) > MOST_DIGITS:
            _refuse(node, f"this number has over {MOST_DIGITS} digits")

    @staticmethod
    def _check(where: yaml.Node | yaml.Event, size: _Size) -> _Size:
        if size.depth > MOST_DEPTH:
            _refuse(where, f"it nests deeper than {MOST_DEPTH} levels")
        if size.nodes > MOST_NODES:
            _refuse(where, f"it holds more than {MOST_NODES:,} values")
        if size.characters > MOST_BYTES:
            _refuse(where, f"with its aliases written out, it is over {MOST_BYTES:,} characters")
        return size


def _refuse(where: Any, problem: str) -> NoReturn:
    raise yaml.MarkedYAMLError(problem=problem, problem_mark=where.start_mark)


def read_yaml(path: Path, kind: str, *, as_text: bool = False) -> object:
    """The content of a YAML or JSON file. `kind` says what the file is for, in messages."""
    text = b""
    try:
        with path.expanduser().open("rb") as file:
            text = file.read(MOST_BYTES + 1)
        if len(text) > MOST_BYTES:
            raise SettingError(f"The {kind} file {path} is over {MOST_BYTES:,} bytes.")
        return _YamlLoader(text, as_text).get_single_data()
    except OSError as error:
        raise SettingError(f"Cannot read the {kind} file {path}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        line = f" line {error.problem_mark.line + 1}" if error.problem_mark else ""
        # Text that is copied from a web page has these, and they look like any other space.
        hint = " Its no-break spaces may be the cause." if "\u00a0".encode() in text else ""
        raise SettingError(f"{path}{line}: {error.problem}.{hint}") from None
    except yaml.reader.ReaderError:
        raise SettingError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (yaml.YAMLError, ValueError, OverflowError, RuntimeError) as error:
        raise SettingError(f"{path}: {error}.") from None
