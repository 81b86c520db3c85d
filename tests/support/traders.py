"""Scripted answers for a one-symbol briefing, as a function of the last message's text."""

import re

from tradetrial.agents.models import ScriptedModel


def answer(text, action, confidence=0.8):
    if not (symbol := re.search(r"^(\S+): price", text, re.MULTILINE)):
        return {"lessons": []}
    order = {"symbol": symbol[1], "action": action} | ({"weight": 0.5} if action == "buy" else {})
    return {"reasoning": "By the rule.", "confidence": confidence, "orders": [order]}


def crossing(text):
    """`sma_cross`, read off the briefing."""
    flat = "Position: none" in text
    averages = re.search(r"SMA10 ([\d.]+)\D+SMA30 ([\d.]*\d)", text)
    gap = float(averages[1]) - float(averages[2]) if averages else 0
    if flat and gap > 0:
        return answer(text, "buy")
    return answer(text, "sell" if not flat and gap < 0 else "hold")


def scripted(name="cross"):
    scripts = {
        "cross": lambda request: crossing(request.messages[-1]["content"]),
        "bull": lambda request: answer(request.messages[-1]["content"], "buy"),
        "idle": lambda request: answer(request.messages[-1]["content"], "hold"),
        "mute": "I would rather not say.",
    }
    return ScriptedModel(scripts[name], name=name)


def served(body):
    """`crossing`, for the loopback server."""
    return crossing(body["messages"][-1]["content"])
