"""OpenAI, and every server that speaks its chat API, through langchain-openai."""

from typing import Any, cast

import httpx2
from langchain_core.outputs import ChatResult
from langchain_openai import ChatOpenAI
from pydantic import SecretStr

from ...journal import Entry
from ..providers import Endpoint, is_official
from .completions import read_completion
from .http import Client, within
from .langchain import attempt, observed, to_entry, to_langchain, to_result


class _Chat(ChatOpenAI):
    """Sends a ready body and keeps the whole reply, where ChatOpenAI would rewrite the first and
    drop reasoning, signatures and broken arguments from the second."""

    chat_url: Any

    def _generate(
        self, messages: Any, stop: Any = None, run_manager: Any = None, **options: Any
    ) -> ChatResult:
        body = options["body"]
        if not self._use_responses_api(body):
            return to_result(self._complete(body))
        fields = {name: value for name, value in body.items() if name not in ("messages", "seed")}
        return super()._generate(messages, stop, run_manager, **fields)

    def answer(self, body: dict[str, Any]) -> Entry:
        if self._use_responses_api(body) or observed():
            return to_entry(self.invoke(to_langchain(body["messages"]), body=body))
        return self._complete(body)

    def _complete(self, body: dict[str, Any]) -> Entry:
        return read_completion(cast(Client, self.http_client).post_json(self.chat_url, body))


class OpenAI:
    def __init__(self, provider: str, name: str, endpoint: Endpoint) -> None:
        self.secrets = endpoint.secrets
        self._provider, self._name = provider, name
        official = is_official("openai", endpoint.url)
        self._chat = _Chat(
            model=name,
            base_url=endpoint.url,
            chat_url=httpx2.URL(f"{endpoint.url}/chat/completions"),
            api_key=SecretStr("unused"),
            http_client=Client(endpoint, official=official),
            http_socket_options=(),  # Else it warns about proxies, for a client that is not used.
            max_retries=0,
            cache=False,
            disable_streaming=True,
            # Some of OpenAI's models need its Responses API, which compatible servers lack.
            use_responses_api=None if official else False,
        )

    def send(self, body: dict[str, Any], timeout: float) -> Entry:
        body = {"model": self._name, **body}
        if self._provider == "openrouter" and "reasoning_effort" in body:
            body["reasoning"] = {"effort": body.pop("reasoning_effort")}
        if self._provider == "deepseek" and body.get("reasoning_effort") == "none":
            del body["reasoning_effort"]
            body["thinking"] = {"type": "disabled"}
        with within(timeout):
            return attempt(lambda: self._chat.answer(body), self.secrets)
