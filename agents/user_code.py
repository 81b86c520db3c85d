"""Fetching a user's own agent, rule or tool by `FILE.py:NAME`."""

import hashlib
import sys
import types
from pathlib import Path
from typing import TypeGuard

from ..sim.errors import SettingError, TradetrialError, unknown
from ..sim.tracebacks import explain, locate

_loaded: dict[Path, tuple[bytes, types.ModuleType]] = {}


def is_reference(text: object) -> TypeGuard[str]:
    """Whether `text` is written as `FILE.py` or `FILE.py:NAME`."""
    return isinstance(text, str) and (".py:" in text or text.endswith(".py"))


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
        except TradetrialError as error:
            raise locate(error) from None
        except (Exception, SystemExit) as error:
            raise explain(error, f"Loading {path.name}") from error
        _loaded[path] = source, module
    return _loaded[path][1]


def _is_imported(name: str, value: object) -> bool:
    kind = type(value) is types.FunctionType or isinstance(value, type)
    theirs = kind and value.__module__.startswith("tradetrial.")
    return name.startswith("_") or theirs or isinstance(value, types.ModuleType)


def load_object(reference: str, default: str) -> object:
    """What `FILE.py:NAME` names. With no name, the file's `default`."""
    file, _, name = reference.rpartition(":") if ".py:" in reference else (reference, "", default)
    names = vars(_module(Path(file).expanduser().resolve()))
    if name not in names:
        public = [key for key, each in names.items() if not _is_imported(key, each)]
        raise SettingError(f"{file}: {unknown('name', name, public)}")
    return names[name]
