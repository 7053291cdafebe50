"""Where a value stands in the instance, and which values from the conversation suit it there."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from mockmodel.replies.generated.clues import Clue, Clues
from mockmodel.replies.generated.kinds import UNKNOWN, Kind, kind_of
from mockmodel.replies.generated.schema.node import Node
from mockmodel.replies.generated.words import stems, words

_ANY_STRING = ("quoted", "code", "name", "city", "place", "country", "email", "url", "path", "date", "expression")
_DIRECTIONS = dict.fromkeys(words("from origin source departure"), "from")
_DIRECTIONS |= dict.fromkeys(words("to destination target arrival"), "to")
_LABELLED, _SUITED, _POSSIBLE = 100, 50, 20


@dataclass(frozen=True)
class Spot:
    path: tuple[str | int, ...] = ()
    key: str = ""  # the nearest property name
    rivals: frozenset[str] = frozenset()  # stems of the names of the other properties
    above: frozenset[Node] = frozenset()
    item: int = 0  # its place in the nearest array
    items: int = 1
    lean: bool = False  # nothing optional here
    needs_clue: bool = False  # an optional argument is left out, unless the conversation gives its value

    def __str__(self) -> str:
        return "$" + "".join(f"[{step}]" if isinstance(step, int) else f".{step[:40]}" for step in self.path)

    def kind(self, description: str, numeric: bool) -> Kind:
        """By the name, or else by the first words of the description."""
        named = [kind_of(text, numeric) for text in (self.key[:80], *words(description[:60])[:4])]
        return next(
            (kind for index, kind in enumerate(named) if kind is not UNKNOWN and (kind.usual or not index)), UNKNOWN
        )


@dataclass
class State:
    """What planning one instance has to go on, and what it has used up."""

    clues: Clues
    is_call: bool = False  # the arguments of a tool that acts, rather than an answer
    used: tuple[Clue, ...] = ()
    refused: tuple[object, ...] = ()  # values of an attempt that the client sent back
    lessons: Mapping[str, Node] = field(default_factory=dict)  # see complaints.py
    room: float = 0  # how many more optional values fit
    leaves: int = 0


def suited(clues: Clues, spot: Spot, kind: Kind, type_name: str, is_call: bool) -> list[tuple[Clue, Any]]:
    """Clues for a value of this type, the best first, each with the value that it gives."""
    own = _labels(spot.key[:80])
    wanted = kind.clues
    possible: tuple[str, ...] = _ANY_STRING if is_call and not kind.usual else ()
    if type_name in ("integer", "number"):
        wanted, possible = (), ("number",) if is_call or kind.clues else ()
    elif kind is UNKNOWN and kind_of(spot.key[:80], numeric=True) is not UNKNOWN:
        wanted = ("number",) * is_call  # a latitude that is typed as a string
    elif not is_call:
        wanted = tuple(name for name in wanted if name not in ("request", "topic", "phrase", "number"))
    scored = []
    for clue in clues.all:
        if (value := _as(type_name, clue, wanted)) is None or str(value).lower() == spot.key.lower():
            continue
        score = max([_rank(clue, wanted, _SUITED), _rank(clue, possible, _POSSIBLE)])
        if type_name in ("integer", "number") and not is_call and not _is_near(value, kind):
            score = 0
        if clue.labels & own and (score or _trusts_label(clue, kind, type_name)):
            score += _LABELLED + 5 * len(clue.labels & own)
        elif clue.labels & spot.rivals:
            score -= _POSSIBLE // 2 if score > _POSSIBLE or is_call else score
        if score > (_POSSIBLE if spot.needs_clue else 0):
            scored.append((score, clue, value))
    return [(clue, value) for _, clue, value in sorted(scored, key=lambda entry: -entry[0])]


def _labels(key: str) -> frozenset[str]:
    return stems(key) | {_DIRECTIONS[word] for word in words(key) if word in _DIRECTIONS}


def _as(type_name: str, clue: Clue, wanted: tuple[str, ...]) -> Any:
    kind = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array"}.get(type(clue.value))
    if kind == type_name or (kind, type_name) == ("integer", "number"):
        return clue.value
    if kind in ("integer", "number") and type_name == "string" and set(clue.kinds) & set(wanted):
        return str(clue.value)
    return None


def _rank(clue: Clue, kinds: tuple[str, ...], best: int) -> int:
    return next((best - index for index, kind in enumerate(kinds) if kind in clue.kinds), 0)


def _trusts_label(clue: Clue, kind: Kind, type_name: str) -> bool:
    """A word beside a value may be chance: "email Bob" gives no email, and "the city is big" no city."""
    return (
        clue.kinds[0] in ("field", "phrase")
        or type_name != "string"
        or not (kind.is_prose or (kind.clues and kind.usual))
    )


def _is_near(number: float, kind: Kind) -> bool:
    """Whether a number that the prompt does not label could be of this kind: 3 is no year, and 2024 no age."""
    usual = [value for value in kind.usual if not isinstance(value, str)]
    return bool(usual) and min(usual) / 2 <= number <= max(usual) * 2
