"""The one table of operators. Checks, messages, the reference and the editor schema all read it."""

import json
import operator
import re
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from harness.checks.schemas import violation

# What an operator is given. "members" is one value or a list of them; "size" is a number or more operators.
Operand = Literal["value", "number", "text", "pattern", "members", "list", "flag", "type", "size", "schema"]

TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
_TYPE_NAMES = {str: "string", float: "number", int: "integer", bool: "boolean", list: "array", dict: "object"}


class Operator(NamedTuple):
    operand: Operand
    wording: str  # what was expected, with {} for the operand
    summary: str
    holds: Callable[[Any, Any], bool]  # of the actual value and the operand; false for a value of the wrong type
    opposite: str = ""  # for a flag: the operator that `false` turns it into


def type_name(value: Any) -> str:
    return _TYPE_NAMES.get(type(value), "null")


def is_number(value: Any) -> bool:
    return type(value) in (int, float)


def same(actual: Any, expected: Any) -> bool:
    """Equality as JSON has it: true is not 1."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        return actual.keys() == expected.keys() and all(same(actual[key], expected[key]) for key in expected)
    if isinstance(actual, list) and isinstance(expected, list):
        return len(actual) == len(expected) and all(map(same, actual, expected))
    return bool(actual == expected) and isinstance(actual, bool) == isinstance(expected, bool)


def _includes(actual: Any, part: Any) -> bool:
    if isinstance(actual, dict) and isinstance(part, dict):
        return all(key in actual and _includes(actual[key], value) for key, value in part.items())
    return same(actual, part)


def _has(actual: Any, member: Any) -> bool | None:
    """None where the question makes no sense, so that `contains` and `not_contains` both fail."""
    if isinstance(actual, list):
        return any(_includes(item, member) for item in actual)
    if isinstance(actual, str | dict) and isinstance(member, str):
        return member in actual
    return _includes(actual, member) if isinstance(actual, dict) and isinstance(member, dict) else None


def _membership(wanted: bool) -> Callable[[Any, Any], bool]:
    return lambda actual, members: all(
        _has(actual, member) is wanted for member in (members if isinstance(members, list) else [members])
    )


def _on_numbers(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    return lambda actual, limit: is_number(actual) and is_number(limit) and compare(actual, limit)


def _on_text(test: Callable[[str, str], object]) -> Callable[[Any, Any], bool]:
    return lambda actual, text: isinstance(actual, str) and bool(test(actual, text))


def _is_empty(actual: Any, _: Any) -> bool:
    return actual is None or actual in ("", [], {})


def _is_of_type(actual: Any, name: str) -> bool:
    if name == "integer" and isinstance(actual, float):
        return actual.is_integer()
    return is_number(actual) if name == "number" else type_name(actual) == name


def _has_length(actual: Any, bounds: dict[str, Any]) -> bool:
    sized = isinstance(actual, str | list | dict)
    return sized and all(OPERATORS[name].holds(len(actual), bound) for name, bound in bounds.items())


OPERATORS: dict[str, Operator] = {
    "equals": Operator("value", "{}", "Is this value. A bare value means `equals`.", same),
    "not_equals": Operator("value", "anything but {}", "Is another value.", lambda a, b: not same(a, b)),
    "less_than": Operator("number", "less than {}", "Is a smaller number.", _on_numbers(operator.lt)),
    "at_most": Operator("number", "at most {}", "Is this number or a smaller one.", _on_numbers(operator.le)),
    "greater_than": Operator("number", "greater than {}", "Is a larger number.", _on_numbers(operator.gt)),
    "at_least": Operator("number", "at least {}", "Is this number or a larger one.", _on_numbers(operator.ge)),
    "contains": Operator(
        "members",
        "to contain {}",
        "Text has this text, a list this item, or an object this key or these entries. Given a list: all of them.",
        _membership(True),
    ),
    "not_contains": Operator(
        "members", "not to contain {}", "Does not contain this. Given a list: none of them.", _membership(False)
    ),
    "starts_with": Operator("text", "to start with {}", "Is text that starts so.", _on_text(str.startswith)),
    "ends_with": Operator("text", "to end with {}", "Is text that ends so.", _on_text(str.endswith)),
    "matches": Operator(
        "pattern",
        "to match {}",
        "Is text in which this Python regular expression is found. `(?i)` ignores letter case.",
        _on_text(lambda actual, pattern: re.search(pattern, actual)),
    ),
    "one_of": Operator(
        "list", "one of {}", "Equals one of these.", lambda actual, values: any(same(actual, v) for v in values)
    ),
    "empty": Operator("flag", "to be empty", "Is null, or an empty text, list or object.", _is_empty, "not_empty"),
    "not_empty": Operator(
        "flag", "not to be empty", "Is there, and not empty.", lambda a, b: not _is_empty(a, b), "empty"
    ),
    "exists": Operator("flag", "to exist", "The path matches something, even null.", lambda a, b: True, "not_exists"),
    "not_exists": Operator("flag", "not to exist", "The path matches nothing.", lambda a, b: False, "exists"),
    "type": Operator("type", "of type {}", f"Has this JSON type: {', '.join(TYPES)}.", _is_of_type),
    "length": Operator(
        "size",
        "of length {}",
        "Has this many characters, items or keys. Takes bounds too: `{at_most: 3}`.",
        _has_length,
    ),
    "schema": Operator(
        "schema",
        "to be valid for the schema",
        "Is valid for this JSON Schema, given inline or as a file name.",
        lambda actual, schema: violation(actual, schema) is None,
    ),
}
# What `length` may hold.
BOUNDS = ("equals", "not_equals", *(name for name, row in OPERATORS.items() if row.operand == "number"))

_WORD = re.compile(r"(?!true$|false$|null$)[A-Za-z_]+")
_encode = json.JSONEncoder(ensure_ascii=False).encode


def show(value: Any) -> str:
    """A value on one line. Text is quoted unless it is a plain word, so that "5" is told from 5."""
    return value if isinstance(value, str) and _WORD.fullmatch(value) else _encode(value)


def expectation(name: str, operand: Any) -> str:
    row = OPERATORS[name]
    if row.operand == "size":
        return row.wording.format(" and ".join(expectation(*bound) for bound in operand.items()))
    return row.wording.format(show(operand)) if "{}" in row.wording else row.wording
