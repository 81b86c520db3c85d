"""Roles' own models, as `--role-model` and a suite's `role_model` give them."""

from collections.abc import Mapping
from typing import Any, cast

from ..agents.models.providers import PROVIDERS


def read_roles(given: Mapping[str, Any], default: Mapping[str, Any]) -> dict[str, Any]:
    """`{"reflection": "local", "analyst.seed": 1}` as `run` takes it.

    `default` has the settings of the run's model. Another model of the same provider is asked in
    the same way, at the same server: else a private server's prompts would go to the provider.
    """
    roles: dict[str, Any] = {}
    # In order of their keys, a role's model comes before its settings.
    for key, value in sorted(given.items()):
        role, _, setting = key.partition(".")
        if setting:
            roles[role] = dict(roles.get(role, {})) | {setting.replace("-", "_"): value}
        else:
            roles[role] = {"model": value} if isinstance(value, str) else value
    return {role: _beside(default, model) for role, model in roles.items()}


def _beside(default: Mapping[str, Any], model: Any) -> Any:
    if not isinstance(model, Mapping):
        return model
    own = dict(cast(Mapping[str, Any], model))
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
