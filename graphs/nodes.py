"""The stock nodes and their routes, for the built-in designs and for yours."""

from collections.abc import Callable
from typing import Any, Literal

from langgraph.graph import END, StateGraph
from langgraph.runtime import Runtime

from ..agents import Analyst, Memory, Speaker, speakers
from ..agents.forms import Form, OrdersForm
from ..agents.models import Request, ToolCall, ToolSpec
from ..agents.prompting import render
from ..agents.replies import Unusable, text_of
from ..sim import Decision
from .context import Context, place
from .state import TradingState

Node = Callable[..., TradingState]
Builder = StateGraph[TradingState, Context, TradingState, TradingState]

ORDERS = OrdersForm()


def builder() -> Builder:
    return StateGraph(TradingState, context_schema=Context)


def recall(memory: Memory) -> Node:
    """Sets `memories` and `lessons`."""

    def node(state: TradingState, runtime: Runtime[Context]) -> TradingState:
        memories, lessons = runtime.context.bank(memory).recall()
        return {"memories": memories, "lessons": lessons}

    return node


def analyst(part: Analyst, form: Form = ORDERS, role: str = "analyst") -> Node:
    """Asks the model. Sets `proposal` or `error`, or leaves tool calls at the end of `messages`."""

    def fixed(context: Context) -> tuple[str, dict[str, Any], list[ToolSpec]]:
        view, as_text = context.view, context.role(role, part.model).format == "text"
        tools = part.toolbox(view.feeds).values()
        specs = [ToolSpec(t.name, t.description, t.parameters(view.symbols)) for t in tools]
        return part.system(view, form, context.rules, as_text), form.schema(view), specs

    def node(state: TradingState, runtime: Runtime[Context]) -> TradingState:
        context, view = runtime.context, runtime.context.view
        system, schema, specs = context.once(fixed, lambda: fixed(context))
        if context.role(role, part.model).format == "text" and isinstance(form, OrdersForm):
            schema = None
        messages: list[Any] = (
            list(state.get("messages", ())) if state.get("vetoes") or _was_answered(state) else []
        )
        if not messages:
            known: Any = {key: state.get(key, []) for key in ("memories", "lessons", "notes")}
            if context.strategy:
                known["notes"] = [*known["notes"], f"Strategy now: {context.strategy}."]
            messages = [
                _said("system", system),
                _said("user", part.message(view, context.rules, **known)),
            ]
        elif vetoes := state.get("vetoes"):
            messages.append(_said("user", render("revision", vetoes=vetoes)))
        offered = specs if sum("tool_calls" in each for each in messages) < part.tool_rounds else []
        if specs and not offered and _was_answered(state):
            messages.append(_said("user", render("last_round")))
        unanswered: TradingState = {"proposal": None, "error": None, "decision": None, "vetoes": []}
        while True:
            reply = context.ask(Request(tuple(messages), schema, offered), role, part.model)
            if reply.tool_calls and offered:
                return unanswered | {"messages": [*messages, reply.message()]}
            # A call that nothing answers must not stay in the history: servers refuse that.
            messages.append(
                _said("assistant", "(a tool call)") if reply.tool_calls else reply.message()
            )
            try:
                return unanswered | {
                    "proposal": form.read(text_of(reply), view),
                    "messages": messages,
                }
            except Unusable as problem:
                if context.count(("repairs", node)):
                    return unanswered | {
                        "error": f"The reply is unusable: {problem}.",
                        "messages": messages,
                    }
                messages.append(_said("user", render("repair", problem=problem)))

    return node


def _said(role: str, content: str) -> dict[str, Any]:
    return {"role": role, "content": content}


def _was_answered(state: TradingState) -> bool:
    """Whether the conversation ends with the results of tools."""
    return any(each["role"] == "tool" for each in state.get("messages", [])[-1:])


def tools(part: Analyst) -> Node:
    """Answers the tool calls at the end of `messages`."""

    def node(state: TradingState, runtime: Runtime[Context]) -> TradingState:
        toolbox, messages = (
            part.toolbox(runtime.context.view.feeds),
            list(state.get("messages", ())),
        )
        for each in messages[-1]["tool_calls"]:
            call = ToolCall(each["id"], each["function"]["name"], each["function"]["arguments"])
            messages.append(
                _said("tool", runtime.context.call(toolbox, call)) | {"tool_call_id": call.id}
            )
        return {"messages": messages}

    return node


def gate(revisions: int = 0) -> Node:
    """Sets `decision`, and `vetoes` while the analyst may still revise."""

    def node(state: TradingState, runtime: Runtime[Context]) -> TradingState:
        context = runtime.context
        if error := state.get("error"):
            return {"decision": Decision("error", error=error)}
        if context.ahead:
            return {}
        decision, vetoes = context.judge(state.get("proposal"), place()[1])
        again = vetoes and context.count(node) < revisions
        return {"decision": decision, "vetoes": vetoes if again else []}

    return node


def reflect(memory: Memory) -> Node:
    """When a reflection is due, asks the model to keep, revise and drop lessons."""

    def node(state: TradingState, runtime: Runtime[Context]) -> TradingState:
        bank = runtime.context.bank(memory)
        if bank.due:
            bank.learn(runtime.context.ask(bank.reflection(), "reflection", memory.model))
        return {}

    return node


def speaker(role: str, part: Speaker) -> Node:
    """Adds a role's report to `notes`. A role with nothing to read is not asked."""

    def node(state: TradingState, runtime: Runtime[Context]) -> TradingState:
        context = runtime.context
        material = speakers.material(role, context.view, state.get("notes", []))
        if not material:
            return {}
        reply = context.ask(part.request(role, context.view, material), role, part.model)
        return {"notes": [speakers.report(role, reply)]}

    return node


def wants_tools(state: TradingState) -> Literal["tools", "done"]:
    return "tools" if "tool_calls" in state.get("messages", [{}])[-1] else "done"


def add_analyst(
    graph: Builder, part: Analyst, then: str = END, form: Form = ORDERS, name: str = "analyst"
) -> None:
    """Wire `name ◄─► tools`, leading on to `then`."""
    graph.add_node(name, analyst(part, form, name))
    helper = "tools" if "tools" not in graph.nodes else f"{name}_tools"
    graph.add_node(helper, tools(part))
    graph.add_conditional_edges(name, wants_tools, {"tools": helper, "done": then})
    graph.add_edge(helper, name)


def add_gate(graph: Builder, back: str, revisions: int = 0, memory: Memory | None = None) -> None:
    """Wire `gate`, which leads `back` after a veto, to `reflect` when due, or to the end."""

    def after_gate(state: TradingState, runtime: Runtime[Context]) -> str:
        if state.get("vetoes"):
            return "vetoed"
        return "due" if memory and runtime.context.bank(memory).due else "done"

    graph.add_node("gate", gate(revisions))
    ways: dict[Any, str] = {"done": END} | ({"vetoed": back} if revisions else {})
    if memory:
        graph.add_node("reflect", reflect(memory))
        graph.add_edge("reflect", END)
        ways["due"] = "reflect"
    graph.add_conditional_edges("gate", after_gate, ways)


def add_recall(graph: Builder, memory: Memory | None, *then: str) -> None:
    """Start the graph at `recall` if there is a memory, and lead on to each of `then`."""
    if memory:
        graph.add_node("recall", recall(memory)).set_entry_point("recall")
    for name in then:
        graph.add_edge("recall" if memory else "__start__", name)
