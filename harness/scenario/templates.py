"""`{{ name }}` in a scenario's text. What is put in is never looked at again, so a reply cannot act as a template."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from msgspec import Struct

# A backslash keeps the braces. Quotes or a colon between them make them part of some JSON.
PLACEHOLDER = re.compile(r"(\\?)\{\{([^{}\"':\n]*)\}\}")


def variable_key(name: str) -> str:
    """`{{ first_name }}` finds a spreadsheet's column "First Name"."""
    return "_".join(name.casefold().replace("-", " ").replace("_", " ").split())


def used_variables(text: str) -> set[str]:
    return {variable_key(name) for backslash, name in PLACEHOLDER.findall(text) if not backslash}


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


class Saved(Struct, frozen=True):
    """A value that an earlier turn saves. Standing alone it keeps its type."""

    key: str


class Template(Struct, frozen=True):
    """Text that waits for saved values."""

    parts: tuple[str | Saved, ...]

    def render(self, saved: Mapping[str, Any], quote: Callable[[str], str] = str) -> str:
        return "".join(part if isinstance(part, str) else quote(as_text(saved[part.key])) for part in self.parts)


Text = str | Template


def fill(value: Any, saved: Mapping[str, Any]) -> Any:
    if isinstance(value, Saved):
        return saved[value.key]
    if isinstance(value, Template):
        return value.render(saved)
    if isinstance(value, list):
        return [fill(item, saved) for item in value]
    if isinstance(value, dict):
        return {key: fill(item, saved) for key, item in value.items()}
    return value


def waits(value: Any) -> bool:
    """Whether the value needs anything that a turn saves."""
    if isinstance(value, list | dict):
        return any(map(waits, value.values() if isinstance(value, dict) else value))
    return isinstance(value, Saved | Template)
