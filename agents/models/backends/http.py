"""The HTTP client under every named provider, so that all of them keep the same promises."""

import json
import math
import os
import time
from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from email.utils import parsedate_to_datetime
from urllib.parse import urlsplit

import httpx2

from ..errors import Fault, classify, gateway_gave_up, redact
from ..json_values import JsonObject, as_object, json_object
from ..providers import Endpoint, is_loopback

MAX_BODY = 4_000_000
CONNECT_SECONDS = 4.0

# SDKs add keys and account ids from the environment, whichever server they are pointed at.
_SENT_HEADERS = frozenset(
    (
        "host",
        "accept",
        "content-type",
        "content-length",
        "user-agent",
        "anthropic-version",
        "anthropic-beta",
    )
)
_ACCOUNT = {"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"}
_JSON = {"content-type": "application/json"}

_seconds: ContextVar[float] = ContextVar("tradetrial_timeout")


@contextmanager
def within(seconds: float) -> Generator[None]:
    """Give the requests made inside a time limit, which SDKs in between need not know of."""
    token = _seconds.set(seconds)
    try:
        yield
    finally:
        _seconds.reset(token)


class Client(httpx2.Client):
    """Sends the endpoint's credentials and no others, follows no redirect, bounds a reply in size
    and time, and raises Fault for anything but a JSON object that is no error."""

    def __init__(self, endpoint: Endpoint, *, official: bool = False) -> None:
        super().__init__(
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=256),
            trust_env=not is_loopback(endpoint.url),
            verify=urlsplit(endpoint.url).scheme != "http",  # Loading certificates takes 40 ms.
        )
        self._endpoint = endpoint
        account = {
            name: os.environ[v] for name, v in _ACCOUNT.items() if official and v in os.environ
        }
        self._allowed = _SENT_HEADERS | account.keys()
        self._plain = [*_JSON.items(), ("user-agent", "tradetrial"), *account.items()]

    def send(self, request: httpx2.Request, **_: object) -> httpx2.Response:
        """For an SDK's request. It goes as a copy, so that the SDK never holds the credentials."""
        kept = [pair for pair in request.headers.items() if pair[0] in self._allowed]
        body = self._request("POST", request.url, kept, request.read())
        return httpx2.Response(200, headers=_JSON, content=json.dumps(body), request=request)

    def post_json(self, url: httpx2.URL, body: Mapping[str, object]) -> JsonObject:
        """The same without an SDK, whose layers take more CPU time than the exchange itself."""
        return self._request("POST", url, self._plain, json.dumps(body, default=dict).encode())

    def get_json(self, url: httpx2.URL) -> JsonObject:
        """What the server says at one of its addresses."""
        return self._request("GET", url, self._plain, b"")

    def _request(
        self, method: str, url: httpx2.URL, headers: Sequence[tuple[str, str]], content: bytes
    ) -> JsonObject:
        seconds, endpoint = _seconds.get(), self._endpoint
        limits = httpx2.Timeout(seconds, connect=min(seconds, CONNECT_SECONDS))
        outgoing = httpx2.Request(
            method,
            url.copy_merge_params(endpoint.query) if endpoint.query else url,
            headers=[*headers, *endpoint.headers],
            content=content,
            extensions={"timeout": limits.as_dict()},
        )
        try:
            response, content = self._exchange(outgoing, time.monotonic() + seconds)
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            raise Fault("unreachable", redact(str(error), endpoint.secrets)) from None
        except httpx2.TimeoutException:
            raise Fault("timeout", f"no reply in {seconds:g} s; --timeout sets that") from None
        except httpx2.HTTPError as error:
            raise Fault("outage", redact(str(error), endpoint.secrets), lost=True) from None
        return self._checked(response, content)

    def _exchange(self, request: httpx2.Request, deadline: float) -> tuple[httpx2.Response, bytes]:
        response = super().send(request, stream=True, follow_redirects=False)
        content = bytearray()
        try:
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > MAX_BODY:
                    if response.is_success:
                        raise Fault(
                            "oversize", f"The reply was over {MAX_BODY:,} bytes, and was dropped"
                        )
                    break
                if time.monotonic() > deadline:  # A trickle never trips the socket's own limit.
                    raise httpx2.ReadTimeout("")
        finally:
            response.close()
        return response, bytes(content)

    def _checked(self, response: httpx2.Response, content: bytes) -> JsonObject:
        status = response.status_code
        # Gemini wraps an error in a list.
        body = json_object(content if response.is_success else content.strip(b"[] \r\n"))
        error = body and body.get("error")
        if response.is_success and not error:
            if body is None:
                raise Fault("outage", "the reply is not a JSON object; is this an API's base URL?")
            return body
        details = as_object(error) or body or {}
        if response.is_success:  # OpenRouter and some proxies send errors under HTTP 200.
            code = str(details.get("code"))
            status = int(code) if code.isdecimal() and len(code) == 3 else 500
        whole = json.dumps(body) if body else content.decode(errors="replace")
        kind = classify(status, whole)
        said = str(details.get("message") or error or whole)
        if raw := (as_object(details.get("metadata")) or {}).get("raw"):
            said = f"{said}: {raw}"
        # A refusal of a key tends to quote part of it, which no exact match would find.
        said = "" if kind == "key" and status != 403 else redact(said, self._endpoint.secrets)
        detail = f"HTTP {status}: {said}" if said.strip() else f"HTTP {status}"
        raise Fault(kind, detail, retry_after(response.headers), lost=gateway_gave_up(status))


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a server asks us to wait, given as a number or as a date."""
    try:
        if milliseconds := headers.get("retry-after-ms"):
            seconds = float(milliseconds) / 1000
        elif "," in (value := headers.get("retry-after", "")):
            seconds = parsedate_to_datetime(value).timestamp() - time.time()
        else:
            seconds = float(value)
    except ValueError:
        return None
    return max(0.0, seconds) if math.isfinite(seconds) else None
