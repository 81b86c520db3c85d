"""OpenAI, and every server that speaks its chat API."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import httpx2

from ..chat_body import ChatBody
from ..journal import SavedReply
from ..messages import Message
from ..providers import Endpoint, is_official
from .completions import read_completion
from .http import Client, within
from .langchain import attempt, observed, to_entry, to_langchain
from .listing import compatible_weights

if TYPE_CHECKING:
    from .openai_chat import OpenAIChat


class OpenAI:
    """The backend for a server with OpenAI's chat API."""

    def __init__(self, provider: str, name: str, endpoint: Endpoint) -> None:
        self.secrets = endpoint.secrets
        self._provider, self._name, self._base = provider, name, endpoint.url
        self._official = is_official("openai", endpoint.url)
        self._client = Client(endpoint, official=self._official)
        self._url = httpx2.URL(f"{endpoint.url}/chat/completions")

    def send(self, body: ChatBody, timeout: float) -> SavedReply:
        sent: dict[str, object] = {"model": self._name, **body}
        if self._provider == "openrouter" and "reasoning_effort" in sent:
            sent["reasoning"] = {"effort": sent.pop("reasoning_effort")}
        if self._provider == "deepseek" and sent.get("reasoning_effort") == "none":
            del sent["reasoning_effort"]
            sent["thinking"] = {"type": "disabled"}
        with within(timeout):
            return attempt(lambda: self._answer(body["messages"], sent), self.secrets)

    def weights(self) -> str | None:
        if self._provider != "openai" or self._official:
            return None
        return compatible_weights(self._client, self._base, self._name)

    def _answer(self, messages: Sequence[Message], body: dict[str, object]) -> SavedReply:
        # Some of OpenAI's models need its Responses API, which compatible servers lack.
        if observed() or (self._official and self._chat.needs_responses(body)):
            return to_entry(self._chat.invoke(to_langchain(messages), body=body))
        return self._complete(body)

    def _complete(self, body: dict[str, object]) -> SavedReply:
        return read_completion(self._client.post_json(self._url, body))

    @cached_property
    def _chat(self) -> "OpenAIChat":
        """OpenAI's SDK takes a second to import, so it waits until a call needs it."""
        from .openai_chat import open_chat

        return open_chat(self._name, self._base, self._client, self._complete, self._official)
