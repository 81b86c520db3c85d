"""OpenAI, and every server that speaks its chat API."""

from functools import cached_property
from typing import Any

import httpx2

from ..journal import SavedReply
from ..providers import Endpoint, is_official
from .completions import read_completion
from .http import Client, within
from .langchain import attempt, observed, to_entry, to_langchain


class OpenAI:
    def __init__(self, provider: str, name: str, endpoint: Endpoint) -> None:
        self.secrets = endpoint.secrets
        self._provider, self._name, self._base = provider, name, endpoint.url
        self._official = is_official("openai", endpoint.url)
        self._client = Client(endpoint, official=self._official)
        self._url = httpx2.URL(f"{endpoint.url}/chat/completions")

    def send(self, body: dict[str, Any], timeout: float) -> SavedReply:
        body = {"model": self._name, **body}
        if self._provider == "openrouter" and "reasoning_effort" in body:
            body["reasoning"] = {"effort": body.pop("reasoning_effort")}
        if self._provider == "deepseek" and body.get("reasoning_effort") == "none":
            del body["reasoning_effort"]
            body["thinking"] = {"type": "disabled"}
        with within(timeout):
            return attempt(lambda: self._answer(body), self.secrets)

    def _answer(self, body: dict[str, Any]) -> SavedReply:
        # Some of OpenAI's models need its Responses API, which compatible servers lack.
        if observed() or (self._official and self._chat.needs_responses(body)):
            return to_entry(self._chat.invoke(to_langchain(body["messages"]), body=body))
        return self._complete(body)

    def _complete(self, body: dict[str, Any]) -> SavedReply:
        return read_completion(self._client.post_json(self._url, body))

    @cached_property
    def _chat(self) -> Any:
        """OpenAI's SDK takes a second to import, so it waits until a call needs it."""
        from .openai_chat import open_chat

        return open_chat(self._name, self._base, self._client, self._complete, self._official)
