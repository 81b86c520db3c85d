"""Rewrites of a JSON schema for servers that take only some of them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .messages import ToolSpec, as_object

Schema = Mapping[str, Any]

MAX_ITEMS = 20

_NOT_STRICT = ("default", "minLength", "maxLength", "uniqueItems", "discriminator")
_TYPES: dict[type, str] = {str: "string", bool: "boolean", int: "number", float: "number"}


def _rewrite(schema: Schema, change: Callable[[dict[str, Any]], None]) -> dict[str, Any]:
    """A copy of `schema` in which `change` has edited every part, innermost first."""
    node = dict(schema)
    for name in ("properties", "$defs"):
        if name in node:
            node[name] = {key: _rewrite(part, change) for key, part in node[name].items()}
    for name in ("anyOf", "oneOf", "allOf"):
        if name in node:
            node[name] = [_rewrite(part, change) for part in node[name]]
    if items := as_object(node.get("items")):
        node["items"] = _rewrite(items, change)
    change(node)
    return node


def _allows(node: Schema, kind: str) -> bool:
    types = node.get("type", ())
    return kind in types or any(_allows(part, kind) for part in node.get("anyOf", ()))


def strict(schema: Schema) -> tuple[Schema, set[str]] | None:
    """The schema under OpenAI's strict rules, and the optional names that became nullable.

    Those rules make every property required and allow no others. None if it cannot be done.
    """
    nullable: set[str] = set()
    possible = schema.get("type") == "object"

    def change(node: dict[str, Any]) -> None:
        nonlocal possible
        for name in _NOT_STRICT:
            node.pop(name, None)
        if "$ref" in node:
            for name in node.keys() - {"$ref"}:
                del node[name]
        if "oneOf" in node:
            node["anyOf"] = node.pop("oneOf")
        if "const" in node:
            node["enum"] = [node.pop("const")]
        if "enum" in node and "type" not in node:
            choices: list[object] = node["enum"]
            node["type"] = sorted({_TYPES.get(type(each), "null") for each in choices})
        if "allOf" in node or not node.keys() & {"type", "anyOf", "$ref"}:
            possible = False
        if "object" not in node.get("type", ()):
            return
        if node.get("additionalProperties") or "properties" not in node:
            possible = False
            return
        for name, part in node["properties"].items():
            if name not in node.get("required", ()) and not _allows(part, "null"):
                node["properties"][name] = {"anyOf": [part, {"type": "null"}]}
                nullable.add(name)
        node |= {"required": list(node["properties"]), "additionalProperties": False}

    rewritten = _rewrite(schema, change)
    return (rewritten, nullable) if possible else None


def bounded(schema: Schema, characters: int) -> Schema:
    """The schema with an end to every string, list and object, so that a grammar stops rambling."""

    def change(node: dict[str, Any]) -> None:
        kinds = node.get("type", ())
        if "string" in kinds and not node.keys() & {"enum", "const", "pattern", "format"}:
            node.setdefault("maxLength", max(characters, node.get("minLength", 0)))
        if "array" in kinds:
            node.setdefault("maxItems", max(MAX_ITEMS, node.get("minItems", 0)))
        if "properties" in node:
            node.setdefault("additionalProperties", False)

    return _rewrite(schema, change)


def or_tool_call(schema: Schema, tools: Sequence[ToolSpec]) -> Schema:
    """A schema that admits the plain answer as it is, or else a call of one of `tools`."""
    definitions: dict[str, Any] = {}

    def hoisted(part: Schema) -> Schema:
        definitions.update(part.get("$defs", {}))
        return {name: value for name, value in part.items() if name != "$defs"}

    choices = [hoisted(schema)]
    for tool in tools:
        call = {"tool": {"enum": [tool.name]}, "arguments": hoisted(tool.parameters)}
        choices.append({"type": "object", "properties": call, "required": list(call)})
    return {"anyOf": choices} | ({"$defs": definitions} if definitions else {})


def plainest(node: Schema, root: Schema) -> Any:
    """The least that fits: no optional parts, lists as short as allowed, and `hold` if offered."""
    if "$ref" in node:
        return plainest(root["$defs"][node["$ref"].rpartition("/")[2]], root)
    if options := node.get("anyOf") or node.get("oneOf"):
        values = [plainest(option, root) for option in options]
        return next((value for value in values if "'hold'" in repr(value)), values[0])
    if choices := node.get("enum") or ([node["const"]] if "const" in node else None):
        return "hold" if "hold" in choices else choices[0]
    if _allows(node, "object"):
        parts = node.get("properties", {})
        return {name: plainest(parts.get(name, {}), root) for name in node.get("required", ())}
    if _allows(node, "array"):
        return [plainest(node.get("items", {}), root) for _ in range(node.get("minItems", 0))]
    if _allows(node, "string"):
        return "Dry run.".ljust(node.get("minLength", 0))[: node.get("maxLength")]
    if _allows(node, "number") or _allows(node, "integer"):
        return node.get("minimum", node.get("maximum", node.get("exclusiveMinimum", -1) + 1))
    return False if _allows(node, "boolean") else None
