"""A loopback Yahoo, reached through the real yfinance."""

import json
import threading
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pandas as pd
import requests
import yfinance

from tradetrial.sim.data import yahoo_finance

NOT_FOUND = {"chart": {"result": None, "error": {"code": "Not Found", "description": "No data"}}}


def chart(closes, *, splits=None, dividends=None, session=None):
    """A reply for a New York stock. Each mapping is by date; `session` is Yahoo's current one."""

    def opening(day):
        return int(pd.Timestamp(f"{day} 09:30", tz="America/New_York").timestamp())

    start = opening(session or max(closes))
    period = {"timezone": "EST", "gmtoffset": -18000, "start": start, "end": start + 23_400}
    prices = list(closes.values())
    bars = dict.fromkeys(("open", "high", "low", "close"), prices) | {"volume": [400] * len(prices)}
    events = {
        "splits": {
            day: {"date": opening(day), "numerator": ratio, "denominator": 1}
            for day, ratio in (splits or {}).items()
        },
        "dividends": {
            day: {"date": opening(day), "amount": cash} for day, cash in (dividends or {}).items()
        },
    }
    result = {
        "meta": {
            "currency": "USD",
            "instrumentType": "EQUITY",
            "exchangeTimezoneName": "America/New_York",
            "validRanges": ["1d", "max"],
            "currentTradingPeriod": dict.fromkeys(("pre", "regular", "post"), period),
        },
        "timestamp": [opening(day) for day in closes],
        "events": {name: own for name, own in events.items() if own},
        "indicators": {"quote": [bars], "adjclose": [{"adjclose": prices}]},
    }
    return {"chart": {"error": None, "result": [result]}}


class Yahoo(ThreadingHTTPServer):
    """`replies` maps a symbol to a body, to a status and a body, or to a function giving either."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.replies = {}
        self.asked = []
        self.reachable = True


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, body = 200, "crumb"
        if "/chart/" in self.path:
            symbol = unquote(urlsplit(self.path).path.rpartition("/")[2])
            self.server.asked.append(symbol)
            reply = self.server.replies.get(symbol, (404, NOT_FOUND))
            reply = reply(self.path) if callable(reply) else reply
            status, body = reply if isinstance(reply, tuple) else (200, reply)
        elif "/quote" in self.path:
            body = {"quoteResponse": {"result": []}}
        content = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        self.send_header("content-length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def serve_yahoo(monkeypatch, folder):
    """Send every request of yfinance to a `Yahoo`, and keep all caches in `folder`."""

    class Loopback(requests.Session):
        def request(self, method, url, **options):
            if not server.reachable:
                raise requests.ConnectionError("no route")
            local = f"http://127.0.0.1:{server.server_port}{urlsplit(url).path}"
            return super().request(method, local, **options)

    with Yahoo() as server, Loopback() as session:
        session.trust_env = False
        monkeypatch.setattr(yfinance, "Ticker", partial(yfinance.Ticker, session=session))
        monkeypatch.setattr(yahoo_finance, "FIRST_WAIT", 0)
        monkeypatch.setenv("TRADETRIAL_CACHE", str(folder))
        yfinance.set_tz_cache_location(str(folder / "zones"))
        yfinance.data.YfData(session=session).cache_get.cache_clear()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
