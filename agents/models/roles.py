"""Roles' own models, as `roles=`, `--role-model` and a suite's `role_model` give them."""

from collections.abc import Mapping
from typing import Any, cast

from . import ModelSpec
from .providers import PROVIDERS
from .sources import ModelSource


def read_roles(given: Mapping[str, Any], default: Any) -> dict[str, Any]:
    """`{"reflection": "local", "analyst.seed": 1}` as a model, or settings, for each role.

    `default` is the run's model. Another model of the same provider is asked in the same way, at
    the same server: else a private server's prompts would go to the provider.
    """
    roles: dict[str, Any] = {}
    # In order of their keys, a role's model comes before its settings.
    for key, value in sorted(given.items()):
        role, _, setting = key.partition(".")
        if setting:
            roles[role] = _settings(roles.get(role)) | {setting.replace("-", "_"): value}
        else:
            roles[role] = value
    shared = _settings(default.spec if isinstance(default, ModelSource) else default)
    return {role: _beside(shared, model) for role, model in roles.items()}


def _settings(model: Any) -> dict[str, Any]:
    """What was said of a model that is given by its name."""
    if isinstance(model, ModelSpec):
        model = {key: getattr(model, key) for key in model.model_fields_set}
    if isinstance(model, Mapping):
        said = cast(Mapping[str, Any], model).items()
        return {key: value for key, value in said if value is not None}
    return {"model": model} if isinstance(model, str) else {}


def _beside(default: Mapping[str, Any], model: Any) -> Any:
    if not (own := _settings(model)):
        return model
    if "reply_format" in own:
        own["format"] = own.pop("reply_format")
    if not default or _provider(own) != _provider(default):
        return own
    apart = ("price", "api_key_env") if "base_url" in own else ("price",)
    return {key: value for key, value in default.items() if key not in apart} | own


def _provider(settings: Mapping[str, Any]) -> str:
    """A bare name, which may have a colon of its own, is one at an OpenAI-compatible server."""
    model = str(settings.get("model", "")).lower()
    prefix = "local" if model.endswith(".gguf") else model.partition(":")[0].strip()
    return prefix if prefix in PROVIDERS or not model else "openai"
