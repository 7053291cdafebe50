"""Reads a JSON body into typed structs. A misfit is described in neutral terms, for a dialect to word."""

import re
from typing import Any, Literal, TypeVar

import msgspec

T = TypeVar("T")
Path = tuple[str | int, ...]

_LOCATION = re.compile(r"(?s)(.*?)(?: - at `\$(.*)`)?")
_STEP = re.compile(r"\.([^.\[]+)|\[(\d+)\]|(\[\.\.\.\])")
_FIELD = re.compile(r"(?s)Object (missing required|contains unknown) field `(.*)`")
_WRONG_TYPE = re.compile(r"Expected `(.+)`, got `.+`")


class Misfit(Exception):
    def __init__(
        self,
        kind: Literal["missing", "unknown", "type", "value"],
        path: Path,
        value: Any = None,
        expected: tuple[str, ...] = (),
    ) -> None:
        super().__init__(f"{kind} at {path}")
        self.kind = kind
        self.path = path
        self.value = value
        self.expected = expected  # for a wrong type: some of str, int, float, bool, array, object


def convert(value: Any, shape: type[T], at: Path = ()) -> T:
    """`at` is where `value` stands in the body."""
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise _misfit(str(error), value, at) from None


def _misfit(report: str, value: Any, at: Path) -> Misfit:
    located = _LOCATION.fullmatch(report)
    assert located is not None
    for name, index, inside_mapping in _STEP.findall(located[2] or ""):
        if inside_mapping:  # msgspec does not say under which key
            break
        step = name or int(index)
        at, value = (*at, step), value[step]
    if field := _FIELD.fullmatch(located[1]):
        return Misfit("missing" if field[1] == "missing required" else "unknown", (*at, field[2]))
    if wrong := _WRONG_TYPE.fullmatch(located[1]):
        return Misfit("type", at, value, tuple(name for name in wrong[1].split(" | ") if name != "null"))
    return Misfit("value", at, value)
