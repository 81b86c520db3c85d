"""The identity of a LangChain chat model that a user brings."""

import dis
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
from ..providers import plain_url, public_url

_URL_FIELDS = ("openai_api_base", "anthropic_api_url", "azure_endpoint", "base_url", "api_base")
_NOT_IDENTITY = re.compile(
    r"key|secret|password|credential|(^|_)token$|header|query|client|proxy|timeout|retries|url"
    r"|endpoint|_base$|callback|verbose|cache$|metadata|tags|profile"
)
_WHERE = re.compile(r"client|url|endpoint|_base$")
"""Among those, what a class that is not LangChain's may choose its model by."""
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
    if _is_langchains(kind) and (clients := _given_clients(model)):
        identity["client"] = _digest_of(clients, model)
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


def _given_clients(model: BaseChatModel) -> dict[str, object]:
    """The clients of one of LangChain's models that it did not build from its own settings."""
    declared = public_url(server_url(model) or "https://api.")

    def is_given(client: object) -> bool:
        if not is_library(type(client).__module__):
            return True
        return not (_address(client) or declared).startswith(declared.rstrip("/"))

    return {
        name: _described(each)
        for name, each in vars(model).items()
        if name.endswith("client") and "http" not in name and each is not None and is_given(each)
    }


def _own_settings(model: BaseChatModel) -> dict[str, object]:
    """A class that is not LangChain's may keep its model in a client or a private attribute."""
    state = _set_by_calls(type(model)) | {_FIRST_SEEN}
    return _settings(model) | {
        name: _described(each)
        for name, each in {**vars(model), **(model.__pydantic_private__ or {})}.items()
        if name not in state
        if _WHERE.search(name) or (name[0] == "_" and not _NOT_IDENTITY.search(name))
    }


@functools.lru_cache(maxsize=256)
def _set_by_calls(kind: type) -> frozenset[str]:
    """The attributes that a call may set, such as a client that is built on first use."""
    members = {name: each for base in kind.__mro__[::-1] for name, each in vars(base).items()}
    found = {name for name, each in members.items() if isinstance(each, functools.cached_property)}
    waiting = ["_generate", "_call"]
    while waiting:
        member = members.pop(waiting.pop(), None)
        function = member.fget if isinstance(member, property) else member
        if isinstance(function, FunctionType):
            waiting += function.__code__.co_names
            steps = dis.get_instructions(function)
            found |= {step.argval for step in steps if step.opname == "STORE_ATTR"}
    return frozenset(found)


def _described(value: object) -> object:
    """A library's client counts by its address, since the rest is keys and connections."""
    if isinstance(value, str):
        return plain_url(public_url(value)) if "://" in value else value
    address = is_library(type(value).__module__) and _address(value)
    return (type(value), plain_url(address)) if address else value


def _address(client: object) -> str:
    """A part of an SDK's client, such as `chat.completions`, holds the whole as `_client`."""
    holders = client, getattr(client, "_client", None), getattr(client, "meta", None)
    urls = (getattr(each, name, None) for each in holders for name in ("base_url", "endpoint_url"))
    return public_url(str(next(filter(None, urls), "")))


def _code_digest(model: BaseChatModel) -> str:
    """Of the settings and of all the code of a class that is not LangChain's."""
    known = _model_class(type(model))
    code = known.digest(known.code, known.first_seen)
    return fingerprint((code, _digest_of(_own_settings(model), model)))[:32]


def _digest_of(settings: Mapping[str, object], model: BaseChatModel) -> str:
    # Kept on the model, so that a copy of it is the same model.
    first_seen: dict[str, str] = vars(model).setdefault(_FIRST_SEEN, {})
    return _model_class(type(model)).digest(settings, first_seen)[:32]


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
        # A client of the user's has code of its own, which may count too.
        own = set[str]() if value is self.code else counters(value, self._stand_in)
        changing = self._counters | own
        rest = fingerprint(value, lambda each: self._stand_in(each, changing))
        if rest not in first_seen:
            first_seen[rest] = fingerprint(value, self._stand_in)
        return first_seen[rest]

    def _stand_in(self, value: object, without: set[str] | None = None) -> object:
        kind = type(value)
        # A field counts by its value, which is among the settings, and not by its default.
        if isinstance(value, SecretStr) or id(value) in self._fields:
            return None
        if isinstance(value, BaseChatModel):
            return describe(value) if _is_langchains(kind) else (kind, _own_settings(value))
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
