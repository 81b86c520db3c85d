"""Reading the small YAML files in which users write settings."""

from pathlib import Path
from typing import Any

import yaml

from ..sim.errors import SettingError

MOST_BYTES = 1_000_000
MOST_NODES = 100_000
MOST_DEPTH = 32


def _check(text: bytes | str) -> None:
    """Refuse what would load wrongly or without end: repeated keys, deep nests, alias bombs."""
    depth = 0
    for event in yaml.parse(text, yaml.BaseLoader):  # pyright: ignore[reportUnknownVariableType]
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MOST_DEPTH:
            raise yaml.YAMLError(f"it nests deeper than {MOST_DEPTH} levels")
    waiting: list[Any] = [yaml.compose(text, yaml.BaseLoader)]
    for _ in range(MOST_NODES):
        if not waiting:
            return
        node = waiting.pop()
        if isinstance(node, yaml.SequenceNode):
            waiting += node.value
        elif isinstance(node, yaml.MappingNode):
            seen: set[str] = set()
            for key, value in node.value:
                if not isinstance(key, yaml.ScalarNode) or key.value in seen:
                    problem = "this key is given twice, or is not plain text"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
                waiting.append(value)
    raise yaml.YAMLError(f"it holds more than {MOST_NODES:,} values")


def read_yaml(path: Path, kind: str, *, as_text: bool = False) -> Any:
    """The content of a YAML or JSON file. `kind` says what the file is for, in messages."""
    try:
        with path.expanduser().open("rb") as file:
            text = file.read(MOST_BYTES + 1)
        if len(text) > MOST_BYTES:
            raise SettingError(f"The {kind} file {path} is over {MOST_BYTES:,} bytes.")
        _check(text)
        return yaml.load(text, yaml.BaseLoader if as_text else yaml.SafeLoader)
    except OSError as error:
        raise SettingError(f"Cannot read the {kind} file {path}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        line = f" line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise SettingError(f"{path}{line}: {error.problem}.") from None
    except yaml.reader.ReaderError:
        raise SettingError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise SettingError(f"{path}: {error}.") from None
