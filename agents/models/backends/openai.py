"""OpenAI, and every server that speaks its chat API, through langchain-openai."""

import json
from typing import Any, cast

from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_openai import ChatOpenAI
from pydantic import SecretStr

from ...journal import Entry
from ..errors import Fault
from ..exchange import ToolCall, as_object
from ..providers import Endpoint, is_official
from .http import Client, within
from .langchain import attempt, finished, to_ai_message, to_entry, to_langchain

_ECHOED = ("reasoning_content", "reasoning_details")
_ENTRY = "tradetrial_entry"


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
        entry = _read(reply)
        return result_of(entry)


def result_of(entry: Entry) -> ChatResult:
    """`entry` as LangChain's callbacks expect to see it, with the entry itself inside."""
    message = to_ai_message(entry.text, [ToolCall(**call) for call in entry.tool_calls])
    message.response_metadata = {"model_name": entry.model_version, _ENTRY: entry}
    if entry.input_tokens is not None and entry.output_tokens is not None:
        message.usage_metadata = {
            "input_tokens": entry.input_tokens,
            "output_tokens": entry.output_tokens,
            "total_tokens": entry.input_tokens + entry.output_tokens,
        }
    return ChatResult(generations=[ChatGeneration(message=message)])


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

        def call() -> Entry:
            message: AIMessage = self._chat.invoke(to_langchain(body["messages"]), body=body)
            return message.response_metadata.get(_ENTRY) or to_entry(message)

        with within(timeout):
            return attempt(call, self.secrets)


def _read(reply: Any) -> Entry:
    try:
        choice = reply["choices"][0]
        message = choice["message"]
        text, thought = _content(message.get("content"))
        calls = [read_call(call) for call in message.get("tool_calls") or ()]
    except (KeyError, IndexError, TypeError, AttributeError):
        raise Fault("outage", "the reply is not a chat completion") from None
    reason = str(choice.get("finish_reason") or "")
    if reason in ("error", "insufficient_system_resource"):
        raise Fault("outage", f"the reply ended with {reason}")
    usage = as_object(reply.get("usage")) or {}
    reading, writing = count(usage.get("prompt_tokens")), count(usage.get("completion_tokens"))
    if reading is not None and writing is not None:
        # Gemini bills thinking as output, but counts it only in the total.
        writing = max(writing, (count(usage.get("total_tokens")) or 0) - reading)
    cached = (as_object(usage.get("prompt_tokens_details")) or {}).get("cached_tokens")
    billed = usage.get("cost")
    entry = Entry(
        text=text,
        tool_calls=calls,
        reasoning=_text(message.get("reasoning_content") or message.get("reasoning") or thought),
        refusal=_text(message.get("refusal")),
        echo={name: message[name] for name in _ECHOED if message.get(name)} or None,
        model_version=_text(reply.get("model")),
        input_tokens=reading,
        cached_input_tokens=count(cached or usage.get("prompt_cache_hit_tokens")),
        output_tokens=writing,
        cost_usd=billed if isinstance(billed, float) and 0 <= billed < 1e6 else None,
    )
    return finished(entry, reason)


def read_call(call: Any) -> dict[str, Any]:
    function = call["function"]
    return {
        "id": _text(call.get("id")) or "",
        "name": _text(function.get("name")) or "",
        "arguments": _text(function.get("arguments")) or "{}",
        # Gemini signs its calls, and refuses a history without the signatures.
        "echo": {"extra_content": call["extra_content"]} if call.get("extra_content") else None,
    }


def _content(content: Any) -> tuple[str, str]:
    """The text and the thinking in a message's content, which some servers send in parts."""
    if not isinstance(content, list):
        return _text(content) or "", ""
    parts = cast("list[dict[str, Any]]", content)
    text = "".join(part.get("text", "") for part in parts if part.get("type") == "text")
    return text, "".join(_content(part.get("thinking"))[0] for part in parts)


def _text(value: object) -> str | None:
    if value is None or value == "":
        return None
    return value if isinstance(value, str) else json.dumps(value)


def count(value: object) -> int | None:
    return value if type(value) is int and 0 <= value < 2**31 else None
