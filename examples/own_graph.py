"""A graph of your own: a sceptic speaks before the built-in analyst."""

from tradetrial.agents import Analyst
from tradetrial.graphs import nodes
from tradetrial.tools import briefing


def sceptic(state, runtime):
    context = runtime.context
    reply = context.model.invoke(f"In one sentence, why not buy?\n\n{briefing(context.view)}")
    return {"notes": [f"A sceptic says: {reply.text!r}"]}


graph = nodes.builder().add_node(sceptic).set_entry_point("sceptic")
nodes.add_analyst(graph, Analyst())
agent = graph.add_edge("sceptic", "analyst").compile(name="sceptic_first")
