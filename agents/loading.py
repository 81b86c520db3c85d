"""Fetching a user's own agent, rule or tool by `FILE.py:NAME`."""

import hashlib
import sys
import traceback
import types
from pathlib import Path
from typing import Any

from ..sim.errors import AgentError, SettingError, TradetrialError, unknown

_loaded: dict[Path, tuple[bytes, types.ModuleType]] = {}


def is_reference(text: object) -> bool:
    return isinstance(text, str) and (".py:" in text or text.endswith(".py"))


def explain(error: BaseException, what: str) -> AgentError:
    """One line on an error in a user's code, with the last place in that code."""
    ours = (
        str(Path(__file__).parents[1] / layer) for layer in ("sim", "tools", "agents", "graphs")
    )
    theirs = (*ours, sys.prefix, sys.base_prefix, "<frozen")
    frames = [
        f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith(theirs)
    ]
    place = f" ({Path(frames[-1].filename).name} line {frames[-1].lineno})" if frames else ""
    cause = " ".join(str(error).split())[:300].rstrip(".")
    return AgentError(f"{what} raised {type(error).__name__}{place}: {cause}.")


def _module(path: Path) -> types.ModuleType:
    try:
        source = path.read_bytes()
    except OSError as error:
        raise SettingError(f"Cannot read {path.name}: {error.strerror}.") from None
    if path not in _loaded or _loaded[path][0] != source:
        # Named by its content: two files with one stem stay apart, and moving one changes nothing.
        module = types.ModuleType(f"{path.stem}_{hashlib.sha256(source).hexdigest()[:8]}")
        module.__file__ = str(path)
        sys.modules[module.__name__] = module
        # As for a script, the file's neighbours can be imported.
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        try:
            exec(compile(source, path, "exec"), vars(module))
        except TradetrialError:
            raise
        except Exception as error:
            raise explain(error, f"Loading {path.name}") from error
        _loaded[path] = source, module
    return _loaded[path][1]


def load_object(reference: str, default: str) -> Any:
    """What `FILE.py:NAME` names. With no name, the file's `default`."""
    file, _, name = reference.rpartition(":") if ".py:" in reference else (reference, "", default)
    names = vars(_module(Path(file).expanduser().resolve()))
    if name not in names:
        public = [each for each in names if not each.startswith("_")]
        raise SettingError(f"{file}: {unknown('name', name, public)}")
    return names[name]
