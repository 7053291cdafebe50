"""What providers demand of a JSON Schema for structured output."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from harness.providers.base import Json

_NAMED = ("properties", "$defs", "definitions")
_LISTED = ("anyOf", "oneOf", "allOf", "prefixItems")
_STRICT_KEYWORDS = frozenset(
    {
        *("type", "title", "description", "enum", "const", "anyOf", "$ref", "$defs", "definitions", "$schema"),
        *("properties", "required", "additionalProperties", "items", "minItems", "maxItems", "pattern"),
        *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength"),
    }
)


def is_strict(schema: Json) -> bool:
    """Whether OpenAI takes it with `strict: true`. Any other schema is sent as guidance."""
    return schema.get("type") == "object" and all(map(_strict_node, _nodes(schema)))


def closed(schema: Json) -> Json:
    """Anthropic refuses an object that allows other keys. What fits the closed schema also fits the open one."""
    schema = deepcopy(schema)
    for node in _nodes(schema):
        if _has_type(node, "object") and set(node.get("required", ())) <= set(node.get("properties", ())):
            node.setdefault("additionalProperties", False)
    return schema


def _strict_node(node: Any) -> bool:
    if not isinstance(node, dict) or not node.keys() <= _STRICT_KEYWORDS:
        return False
    if "$ref" in node:
        return len(node) == 1
    if _has_type(node, "object"):
        named = set(node.get("properties", ()))
        return (
            node.get("additionalProperties") is False and "properties" in node and {*node.get("required", ())} == named
        )
    return "items" in node if _has_type(node, "array") else "type" in node or "anyOf" in node


def _has_type(node: Any, name: str) -> bool:
    types = node.get("type") if isinstance(node, dict) else None
    return types == name or (isinstance(types, list) and name in types)


def _nodes(schema: Any) -> Iterator[Any]:
    yield schema
    if isinstance(schema, dict):
        named = (child for key in _NAMED for child in schema.get(key, {}).values())
        listed = (child for key in _LISTED for child in schema.get(key, ()))
        for child in (*named, *listed, *([schema["items"]] if "items" in schema else ())):
            yield from _nodes(child)
