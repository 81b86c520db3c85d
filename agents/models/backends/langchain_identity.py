"""The identity of a LangChain chat model that a user brings."""

import functools
import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePath
from types import CodeType, FunctionType
from typing import cast

from langchain_core.language_models import BaseChatModel
from pydantic import SecretStr

from ...fingerprint import counters, fingerprint, is_library
from ..identity import Identity
from ..providers import public_url

_URL_FIELDS = ("openai_api_base", "anthropic_api_url", "azure_endpoint", "base_url", "api_base")
_NOT_IDENTITY = re.compile(
    r"key|secret|password|credential|(^|_)token$|header|query|client|proxy|timeout|retries|url"
    r"|endpoint|_base$|callback|verbose|cache$|metadata|tags|profile"
)
_SECRET_VARIABLE = re.compile(r"(api_?key|secret|password|(api|access|auth)_token)$", re.IGNORECASE)
_FIRST_SEEN = "_tradetrial_first_seen"


def describe(model: BaseChatModel) -> Identity:
    """The identity of a user's model. Its settings go in as a digest, since any might be secret."""
    kind = type(model)
    name = getattr(model, "model_name", None) or getattr(model, "model", None)
    identity: Identity = {
        "model": f"{kind.__name__}:{name}" if isinstance(name, str) else kind.__name__,
        "settings": _settings_digest(model) if _is_langchains(kind) else _code_digest(model),
        "binds_tools": kind.bind_tools is not BaseChatModel.bind_tools,
    }
    if url := server_url(model):
        identity["endpoint"] = public_url(url)
    return identity


def server_url(model: BaseChatModel) -> str | None:
    """The address that the model was given, with any credentials in it."""
    urls = (getattr(model, name, None) for name in _URL_FIELDS)
    return next((url for url in urls if isinstance(url, str) and "://" in url), None)


def _is_langchains(kind: type) -> bool:
    return kind.__module__.startswith("langchain") and is_library(kind.__module__)


def _settings(model: BaseChatModel) -> dict[str, object]:
    declared = model._identifying_params  # pyright: ignore[reportPrivateUsage]
    # Many models declare nothing, or not all, so their fields count too. `i` is a fake's cursor.
    fields = {name: value for name, value in vars(model).items() if name != "i" and name[0] != "_"}
    return {k: v for k, v in {**fields, **declared}.items() if not _NOT_IDENTITY.search(k)}


def _settings_digest(model: BaseChatModel) -> str:
    """Saved replies are keyed by this, so it must stay as it is."""
    text = json.dumps(_settings(model), sort_keys=True, default=repr)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _code_digest(model: BaseChatModel) -> str:
    """Of the settings and of all the code of a class that is not LangChain's."""
    known = _model_class(type(model))
    # Kept on the model, so that a copy of it is the same model.
    first_seen: dict[str, str] = vars(model).setdefault(_FIRST_SEEN, {})
    digests = known.digest(known.code, known.first_seen), known.digest(_settings(model), first_seen)
    return fingerprint(digests)[:32]


@dataclass
class _ModelClass:
    kind: type[BaseChatModel]
    first_seen: dict[str, str] = field(default_factory=dict[str, str])

    def __post_init__(self) -> None:
        self.code = [self.kind, _installed_methods(self.kind)]
        bases = [base for base in self.kind.__mro__ if issubclass(base, BaseChatModel)]
        self._fields = {id(each) for base in bases for each in base.model_fields.values()}
        self._counters = counters(self.code, self._stand_in)

    def digest(self, value: object, first_seen: dict[str, str]) -> str:
        """A fingerprint in which the model's counters are as they were before its first call."""
        rest = fingerprint(value, lambda each: self._stand_in(each, self._counters))
        if rest not in first_seen:
            first_seen[rest] = fingerprint(value, self._stand_in)
        return first_seen[rest]

    def _stand_in(self, value: object, without: set[str] | None = None) -> object:
        kind = type(value)
        # A field counts by its value, which is among the settings, and not by its default.
        if isinstance(value, SecretStr) or id(value) in self._fields:
            return None
        if isinstance(value, BaseChatModel):
            return describe(value) if _is_langchains(kind) else (kind, _settings(value))
        if issubclass(kind, dict):
            return {
                name: each
                for name, each in cast("Mapping[object, object]", value).items()
                if name not in (without or ())
                and not (isinstance(each, str) and _SECRET_VARIABLE.search(str(name)))
            }
        if is_library(kind.__module__) and not isinstance(value, PurePath):
            # A client holds a key, and connections that change with each call.
            if hasattr(kind, "__enter__") or hasattr(kind, "__aenter__"):
                return kind, public_url(str(getattr(value, "base_url", "")))
            # A network's weights may be gigabytes.
            if hasattr(kind, "state_dict"):
                return repr(value)
        return value


_model_class = functools.lru_cache(maxsize=256)(_ModelClass)


def _installed_methods(kind: type[BaseChatModel]) -> list[CodeType]:
    """A fingerprint takes an installed class by its name, yet its code decides the replies."""
    return [
        member.__code__
        for base in kind.__mro__
        if issubclass(base, BaseChatModel) and is_library(base.__module__)
        if not _is_langchains(base)
        for name, member in sorted(vars(base).items())
        if isinstance(member, FunctionType) and not name.startswith("__annotate")
    ]
