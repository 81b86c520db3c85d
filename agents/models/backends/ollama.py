"""Ollama, through its own API: its OpenAI one takes no context size and silently cuts prompts."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import httpx2
from langchain_core.language_models import BaseChatModel
from langchain_core.outputs import ChatResult

from ..capabilities import most_tokens_in
from ..errors import Fault
from ..journal import SavedReply
from ..messages import Message
from ..providers import Endpoint
from .completions import count, finished, read_call, text_of
from .http import Client, within
from .langchain import attempt, to_entry, to_langchain, to_result

_CONTEXT_STEP = 8192
_THINK = {"none": False, "minimal": "low", "xhigh": "high", "max": "high"}


class _Chat(BaseChatModel):
    """A chat model only so that LangChain's callbacks see the call."""

    client: Client
    url: str

    @property
    def _llm_type(self) -> str:
        return "ollama"

    def _generate(
        self, messages: Any, stop: Any = None, run_manager: Any = None, **options: Any
    ) -> ChatResult:
        return to_result(_read(self.client.post_json(httpx2.URL(self.url), options["body"])))


class Ollama:
    def __init__(self, name: str, endpoint: Endpoint) -> None:
        self.secrets = endpoint.secrets
        self._name = name
        self._chat = _Chat(client=Client(endpoint), url=f"{endpoint.url}/api/chat", cache=False)
        self._context = 0

    def send(self, body: dict[str, Any], timeout: float) -> SavedReply:
        messages, native = to_langchain(body["messages"]), self._native(body)
        with within(timeout):
            return attempt(lambda: to_entry(self._chat.invoke(messages, body=native)), self.secrets)

    def _native(self, body: dict[str, Any]) -> dict[str, Any]:
        needed = most_tokens_in(body) + body.get("max_tokens", _CONTEXT_STEP)
        # Ollama reloads the model when the size changes, so it only grows, and in large steps.
        self._context = max(self._context, (needed // _CONTEXT_STEP + 1) * _CONTEXT_STEP)
        shape = body.get("response_format")
        effort = body.get("reasoning_effort")
        options = {
            "num_ctx": self._context,
            "num_predict": body.get("max_tokens"),
            "temperature": body.get("temperature"),
            "seed": body.get("seed"),
        }
        native = {
            "model": self._name,
            "messages": list(_messages(body["messages"])),
            "tools": body.get("tools"),
            "format": shape and shape.get("json_schema", {}).get("schema", "json"),
            "think": _THINK.get(effort or "", effort),
            "options": {name: value for name, value in options.items() if value is not None},
            "stream": False,
            "truncate": False,
            "shift": False,
        }
        return {name: value for name, value in native.items() if value is not None}


def _messages(messages: Sequence[Message]) -> Iterator[Message]:
    names: dict[str, str] = {}
    for message in messages:
        native = {**message, "content": message.get("content") or ""}
        if calls := message.get("tool_calls"):
            names |= {call["id"]: call["function"]["name"] for call in calls}
            functions = (call["function"] for call in calls)
            native["tool_calls"] = [
                {"function": {"name": each["name"], "arguments": json.loads(each["arguments"])}}
                for each in functions
            ]
        if name := names.get(message.get("tool_call_id", "")):
            native["tool_name"] = name
        yield native


def _read(reply: dict[str, Any]) -> SavedReply:
    try:
        message = reply["message"]
        calls = [read_call(call) for call in message.get("tool_calls") or ()]
    except (KeyError, TypeError, AttributeError):
        raise Fault("outage", "the reply is not one of Ollama's") from None
    thinking = text_of(message.get("thinking"))
    entry = SavedReply(
        text=text_of(message.get("content")) or "",
        tool_calls=calls,
        reasoning=thinking,
        echo={"thinking": thinking} if thinking and calls else None,
        model_version=text_of(reply.get("model")),
        input_tokens=count(reply.get("prompt_eval_count")),
        output_tokens=count(reply.get("eval_count")),
    )
    return finished(entry, str(reply.get("done_reason") or ""))
