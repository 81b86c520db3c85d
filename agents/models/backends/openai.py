"""OpenAI, and every server that speaks its chat API, through langchain-openai."""

from typing import Any

from langchain_core.outputs import ChatResult
from langchain_openai import ChatOpenAI
from pydantic import SecretStr

from ...journal import Entry
from ..providers import Endpoint, is_official
from .completions import read_completion
from .http import Client, within
from .langchain import attempt, to_entry, to_langchain, to_result


class _Chat(ChatOpenAI):
    """Sends a ready body and keeps the whole reply, where ChatOpenAI would rewrite the first and
    drop reasoning, signatures and broken arguments from the second."""

    def _generate(
        self, messages: Any, stop: Any = None, run_manager: Any = None, **options: Any
    ) -> ChatResult:
        body = options["body"]
        if self._use_responses_api(body):
            fields = {
                name: value for name, value in body.items() if name not in ("messages", "seed")
            }
            return super()._generate(messages, stop, run_manager, **fields)
        reply = self.root_client.post("/chat/completions", body=body, cast_to=object)
        return to_result(read_completion(reply))


class OpenAI:
    def __init__(self, provider: str, name: str, endpoint: Endpoint) -> None:
        self.secrets = endpoint.secrets
        self._provider, self._name = provider, name
        official = is_official("openai", endpoint.url)
        self._chat = _Chat(
            model=name,
            base_url=endpoint.url,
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
        messages = to_langchain(body["messages"])
        with within(timeout):
            return attempt(lambda: to_entry(self._chat.invoke(messages, body=body)), self.secrets)
