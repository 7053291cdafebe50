"""The reference of the scenario language, as Markdown, from the tables that the code itself uses."""

from collections.abc import Iterable

from harness.checks.fields import FIELDS
from harness.checks.operators import OPERATORS
from harness.providers import PROVIDERS, unsupported
from harness.providers.base import Params
from harness.reports.text import markdown_table
from harness.scenario import keys


def operator_table() -> str:
    return table(("Operator", "Passes if the value..."), ((name, row.summary) for name, row in OPERATORS.items()))


def field_table() -> str:
    rows = ((name, field.type, f"{field.summary} {_code(field.values)}".strip()) for name, field in FIELDS.items())
    return table(("Field", "Type", "Meaning"), rows)


def key_table(known: dict[str, keys.Key]) -> str:
    return table(("Key", "Meaning"), ((name, key.summary) for name, key in known.items()))


def param_table() -> str:
    def takers(name: str) -> str:
        given = Params(**{name: 1})  # type: ignore[arg-type]
        return _code(dialect for dialect in PROVIDERS if not unsupported(dialect, given))

    return table(("Parameter", "Taken by"), ((name, takers(name)) for name in Params.__struct_fields__))


def reference() -> str:
    sections = {
        "Scenario keys": key_table(keys.SCENARIO),
        "Turn keys": key_table(keys.TURN),
        "Tool keys": key_table(keys.TOOL),
        "Parameters": param_table(),
        "Fields": field_table(),
        "Operators": operator_table(),
    }
    return "\n".join(f"## {title}\n\n{table}" for title, table in sections.items())


def _code(words: Iterable[str]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    return markdown_table(header, ((f"`{name}`", *rest) for name, *rest in rows)) + "\n"
