"""Telling this user's runs from those of a store or bundle that someone else made.

A spec can name a Python file to load, and a variable whose value is sent to a server as a key.
Neither is trusted if someone else wrote it, so each spec is signed with its user's secret.
"""

import hmac
import json
import os
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_state_path
from pydantic import JsonValue

from ...agents.user_code import is_reference
from .files import StoreError, write_text

SIGNATURE = "signature"


def sign(folder: Path, spec: str) -> None:
    """Write this user's signature of `spec` in the run's folder."""
    if signature := _signature(spec):
        write_text(folder / SIGNATURE, signature)


def safe_spec(folder: Path, spec: str, *, agent_given: bool) -> dict[str, Any]:
    """A spec that is safe to execute. With `agent_given`, the agent that it names is not loaded."""
    if os.environ.get("TRADETRIAL_TRUST") == "1" or _is_own(folder, spec):
        return json.loads(spec)
    saved = json.loads(spec, object_hook=_without_key)
    unused = ("origin", "agent") if agent_given else ("origin",)
    if code := _code({key: each for key, each in saved.items() if key not in unused}):
        raise StoreError(
            f"Run {folder.name} was stored by another user or machine, and would load {code:.200}. "
            "If you trust that code, set TRADETRIAL_TRUST=1, or give your own with --agent "
            "(to fork, --original-agent)."
        )
    return saved


def _is_own(folder: Path, spec: str) -> bool:
    with suppress(OSError):
        return (folder / SIGNATURE).read_text("utf-8", "replace") == _signature(spec)
    return False


def _without_key(settings: dict[str, JsonValue]) -> dict[str, JsonValue]:
    return {key: each for key, each in settings.items() if key != "api_key_env"}


def _code(value: JsonValue) -> str | None:
    """The first `FILE.py:NAME` in it, at any depth."""
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        return next(filter(None, map(_code, value)), None)
    return value if isinstance(value, str) and is_reference(value) else None


def _signature(spec: str) -> str | None:
    """None for a user who has nowhere to keep a secret."""
    file = user_state_path("tradetrial") / "secret"
    try:
        if not (file.exists() and file.stat().st_size >= 32):
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # The first to append decides, so processes that start together agree.
            with file.open("ab") as new:
                new.write(secrets.token_bytes(32))
        secret = file.read_bytes()[:32]
    except OSError:
        return None
    return hmac.new(secret, spec.encode(), "sha256").hexdigest()
