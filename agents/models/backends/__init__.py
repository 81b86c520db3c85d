"""The code that speaks to each kind of server. Each is imported only for a live call."""

import threading
from functools import cache

from ..errors import ModelError
from ..providers import PROVIDERS, Endpoint, connect
from ..scripted import ScriptedModel
from ..sources import ModelSource
from .protocol import Backend

_opening = threading.Lock()


def open_backend(source: ModelSource) -> Backend:
    """The backend for a model. That of a named model is shared by all runs in the process."""
    spec = source.spec
    if spec is None:
        if source.instance is None or isinstance(source.instance, ScriptedModel):
            raise ModelError(f"{source.label} was a Python object. Pass it again as model=.")
        from .langchain import UsersModel

        return UsersModel(source.instance)
    with _opening:
        if spec.provider == "local":
            return _local(spec.name, source.identity.get("weights"))
        endpoint = connect(spec.provider, spec.base_url or "", spec.api_key_env)
        return _shared(spec.provider, spec.name, endpoint)


@cache
def _local(name: str, weights: str | None) -> Backend:
    """`weights` keys the cache, so that a file which was replaced is loaded anew."""
    from .local import Local

    return Local(name)


@cache
def _shared(provider: str, name: str, endpoint: Endpoint) -> Backend:
    match PROVIDERS[provider].api:
        case "anthropic":
            from .anthropic import Anthropic

            return Anthropic(name, endpoint)
        case "ollama":
            from .ollama import Ollama

            return Ollama(name, endpoint)
        case _:
            from .openai import OpenAI

            return OpenAI(provider, name, endpoint)
