"""langchain-openai's chat model, for the Responses API and for calls that a callback watches."""

from collections.abc import Callable
from typing import Any

from langchain_core.callbacks import CallbackManagerForLLMRun
from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatResult
from langchain_openai import ChatOpenAI
from pydantic import Field, SecretStr

from ..journal import SavedReply
from .http import Client
from .langchain import to_result


class OpenAIChat(ChatOpenAI):
    """Sends a ready body and keeps the whole reply, where ChatOpenAI would rewrite the first and
    drop reasoning, signatures and broken arguments from the second."""

    complete: Callable[[dict[str, object]], SavedReply] = Field(exclude=True, repr=False)

    def needs_responses(self, body: dict[str, object]) -> bool:
        """Whether this request must go to the Responses API, and not to the chat API."""
        return self._use_responses_api(body)

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **options: Any,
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
    complete: Callable[[dict[str, object]], SavedReply],
    official: bool,
) -> OpenAIChat:
    """`complete` sends a body to the chat API. Only an `official` server has the Responses API."""
    return OpenAIChat(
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
