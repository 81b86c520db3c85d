"""langchain-openai's chat model, for the Responses API and for calls that a callback watches."""

from collections.abc import Callable
from typing import Any

from langchain_core.outputs import ChatResult
from langchain_openai import ChatOpenAI
from pydantic import Field, SecretStr

from ..journal import SavedReply
from .http import Client
from .langchain import to_result


class _Chat(ChatOpenAI):
    """Sends a ready body and keeps the whole reply, where ChatOpenAI would rewrite the first and
    drop reasoning, signatures and broken arguments from the second."""

    complete: Callable[[dict[str, Any]], SavedReply] = Field(exclude=True, repr=False)

    def needs_responses(self, body: dict[str, Any]) -> bool:
        return self._use_responses_api(body)

    def _generate(
        self, messages: Any, stop: Any = None, run_manager: Any = None, **options: Any
    ) -> ChatResult:
        body = options["body"]
        if not self.needs_responses(body):
            return to_result(self.complete(body))
        fields = {name: value for name, value in body.items() if name not in ("messages", "seed")}
        return super()._generate(messages, stop, run_manager, **fields)


def open_chat(
    name: str,
    url: str,
    client: Client,
    complete: Callable[[dict[str, Any]], SavedReply],
    official: bool,
) -> ChatOpenAI:
    return _Chat(
        model=name,
        base_url=url,
        complete=complete,
        api_key=SecretStr("unused"),
        http_client=client,
        http_socket_options=(),  # Else it warns about proxies, for a client that is not used.
        max_retries=0,
        cache=False,
        disable_streaming=True,
        use_responses_api=None if official else False,
    )
