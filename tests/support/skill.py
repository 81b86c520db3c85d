"""A scripted trader that follows a market's planted signal only if its prompt has a phrase."""

import json
import re
import zlib

from tradetrial.agents import Analyst
from tradetrial.graphs import llm

PHRASE = "Follow the signal"
DUDS = ["Be patient.", "Buy the dip.", "Mind the trend."]
TEMPLATE = "{{ view.date }}: the signal is {{ view.asset.feature('signal') }}\n"
AGENT = llm(analyst=Analyst(prompt=TEMPLATE, tool_rounds=0))


def answer(messages, offers=(*DUDS[:1], f"{PHRASE}.", *DUDS[1:])):
    """As the optimizer it offers the next of `offers`. Without the phrase it trades blind."""
    text = messages[-1]["content"]
    if "already_tried" in text:
        return {"prompt": next((each for each in offers if each not in text), offers[0])}
    signal = float(re.search(r"signal is (\S+)", text)[1])
    buys = signal > 0 if PHRASE in json.dumps(messages) else zlib.crc32(text.encode()) % 7 < 3
    order = {"symbol": "ASSET_1", "action": "buy" if buys else "sell", "weight": 0.9 * buys}
    return {"reasoning": "scripted", "confidence": 0.5, "orders": [order]}
