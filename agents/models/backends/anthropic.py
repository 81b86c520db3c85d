"""Anthropic, through langchain-anthropic, which is an optional extra."""

from typing import Any

from langchain_core.messages import SystemMessage

from ..chat_body import ChatBody
from ..errors import ModelError
from ..journal import SavedReply
from ..providers import Endpoint
from .http import Client, within
from .langchain import attempt, to_entry, to_langchain


class Anthropic:
    """The backend for Anthropic's Messages API."""

    def __init__(self, name: str, endpoint: Endpoint) -> None:
        try:
            from langchain_anthropic import ChatAnthropic
        except ImportError:
            raise ModelError(
                "Anthropic's models need one more package: pip install langchain-anthropic."
            ) from None
        self.secrets = endpoint.secrets
        settings: dict[str, Any] = {
            "model": name,
            "base_url": endpoint.url,
            "api_key": "unused",
            "http_client": Client(endpoint),
            "timeout": 86_400,  # Without one, the SDK refuses long replies that are not streamed.
            "max_retries": 0,
        }
        self._chat = ChatAnthropic(**settings, cache=False, disable_streaming=True)

    def send(self, body: ChatBody, timeout: float) -> SavedReply:
        options: dict[str, Any] = {name: each for name, each in body.items() if name != "messages"}
        messages = to_langchain(body["messages"])
        if isinstance(messages[0], SystemMessage):
            # Anthropic caches a prefix only where it is marked.
            prefix = {"type": "text", "text": messages[0].text}
            messages[0] = SystemMessage([{**prefix, "cache_control": {"type": "ephemeral"}}])
        if options.pop("tool_choice", None):
            options["tool_choice"] = {"type": "any"}
        if options.get("response_format") == {"type": "json_object"}:
            del options["response_format"]  # There is no JSON mode; the prompt asks for JSON.
        if functions := [tool["function"] for tool in body.get("tools", ())]:
            options["tools"] = [
                {
                    "name": f["name"],
                    "description": f["description"],
                    "input_schema": f["parameters"],
                }
                for f in functions
            ]
        with within(timeout):
            return attempt(lambda: to_entry(self._chat.invoke(messages, **options)), self.secrets)
