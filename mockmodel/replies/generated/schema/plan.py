"""A plan is a JSON value in which some scalars are Blanks."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from mockmodel.model.grammar import Gap, OneOf, Words

Plan = Any


@dataclass(frozen=True)
class Blank:
    """A value that the model writes: one of `options`, or else up to `words` words of its own."""

    sample: Any  # known to be valid here
    options: tuple[Any, ...] = ()
    words: int = 0


def filled(plan: Plan, keep_words: bool = False) -> Plan:
    """The plan with samples in place of its blanks."""
    if isinstance(plan, Blank):
        return plan if keep_words and plan.words else plan.sample
    if isinstance(plan, dict):
        return {key: filled(item, keep_words) for key, item in plan.items()}
    if isinstance(plan, list):
        return [filled(item, keep_words) for item in plan]
    return plan


def segments(plan: Plan) -> Iterator[str | Gap]:
    """The plan as compact JSON text, with a gap for each blank."""
    if isinstance(plan, Blank) and all(isinstance(option, str) for option in plan.options):
        yield '"'
        yield Words(plan.words) if plan.words else OneOf(tuple([_json(option)[1:-1] for option in plan.options]))
        yield '"'
    elif isinstance(plan, Blank):
        yield OneOf(tuple(map(_json, plan.options)))
    elif isinstance(plan, dict) and plan:
        for index, (key, item) in enumerate(plan.items()):
            yield f"{',' if index else '{'}{_json(key)}:"
            yield from segments(item)
        yield "}"
    elif isinstance(plan, list) and plan:
        for index, item in enumerate(plan):
            yield "," if index else "["
            yield from segments(item)
        yield "]"
    else:
        yield _json(plan)


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
