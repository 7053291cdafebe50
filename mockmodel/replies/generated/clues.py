"""Finds the values that a conversation holds in plain sight: quoted text, numbers, names, places and the like."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field
from typing import Any

import msgspec

from mockmodel.chat import Message
from mockmodel.replies.generated.kinds import CITIES, COUNTRIES
from mockmodel.replies.generated.words import FILLER, stem, stems, words

_READ_CHARACTERS = 3000
_MOST_CLUES = 64
_LONGEST_REQUEST = 200

_NUMBER_WORDS = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_NUMBER = r"\d{1,18}(?:\.\d{1,12})?"
_CAPITALIZED = r"[A-ZÀ-ÞĐ][^\W\d_A-Z]+(?:[A-Z-][^\W\d_]+)*"
# Tried in this order at each place, and a value that one has taken is not looked into.
_FORMS = {
    "list": r"\[[^\[\]\n]{1,200}\]",
    "quoted": r"\"[^\"\n]{1,200}\"|“[^”\n]{1,200}”|`[^`\n]{1,200}`|(?<!\w)['‘](?:[^'’\n]|\b['’]\b){1,200}['’](?!\w)",
    "url": r"https?://[^\s\"'<>]*[\w/]",
    "email": r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+",
    "moment": r"\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d)?",
    "date": r"\d{4}-\d\d-\d\d\b",
    "time": r"\d{1,2}(?::\d\d(?: ?[ap]m)?| ?[ap]m)\b",
    "phone": r"\+\d[\d -]{6,16}\d|\(?\d{3}\)?[ -]\d{3}-\d{4}\b",
    "zone": r"(?:Africa|America|Asia|Australia|Europe|Pacific)/\w+|UTC\b",
    "path": r"(?:[\w.~-]{0,40}/){0,8}[\w-]{1,60}\.(?:txt|csv|json|md|py|js|ts|pdf|ya?ml|toml|html|log|png|jpg)\b"
    r"|[.~]?(?:/[\w.-]{0,40}\w){2,8}",
    "address": rf"\d{{1,5}}(?: {_CAPITALIZED}){{1,3}} (?:St|Street|Ave|Avenue|Rd|Road|Blvd|Lane|Drive)\b",
    "number": rf"-?(?:\d{{1,3}}(?:,\d{{3}}){{1,5}}(?:\.\d{{1,12}})?|{_NUMBER})"
    r"(?:st|nd|rd|th|[CFk]|k[gm]|cm)?(?![\w]|-\d)",
    "code": r"(?=[\w-]{0,40}\d)\w{1,40}(?:-\w{1,40}){0,8}|[A-Z]{2,6}\b",
    "name": rf"{_CAPITALIZED}(?: {_CAPITALIZED}){{0,4}}",
}
_KNOWN = {name.lower(): kind for kind, names in (("city", CITIES), ("country", COUNTRIES)) for name in names}
_KNOWN |= dict.fromkeys(
    words("English Spanish French German Italian Portuguese Vietnamese Japanese Chinese"), "language"
)
_KNOWN |= dict.fromkeys(words("Monday Tuesday Wednesday Thursday Friday Saturday Sunday tomorrow yesterday"), "day")
_SPELLED = {name.lower(): name for name in (*CITIES, *COUNTRIES)}
_KNOWN_FORM = rf"(?i:{'|'.join(sorted([*_KNOWN, *_NUMBER_WORDS[1:]], key=len, reverse=True))})\b(?! [A-Z][a-z]|/\w+_)"
_VALUE = re.compile(
    rf"(?<!\w)(?:(?P<known>{_KNOWN_FORM})|{'|'.join(f'(?P<{kind}>{form})' for kind, form in _FORMS.items())})"
)
_EXPRESSION = re.compile(
    rf"(?<![\w.-])\({{0,4}}{_NUMBER}\){{0,4}}(?: ?(?:[+*/^%]|\*\*|(?<= )-) ?\({{0,4}}{_NUMBER}\){{0,4}})+"
)
_TOPIC = re.compile(
    r"\b(?:about|for|in|on|regarding) (?:the |an? )?(\w[\w '-]{1,60}?)(?=$|[.,;:?!\n]| and | then | please)"
)
_STATED = re.compile(
    r"(?<!\w)(\w{1,40})(?:: ?| ?= ?| is )['\"]?([^\W\d][\w-]{0,40}(?:, ?[a-z][\w-]{0,40}(?=[,.\n]|$)){0,8})"
)
_AFTER_COLON = re.compile(r"(?<!\w)(\w{1,40}): ([^\W\d]\w{0,40} [^\n:,\"]{1,200}?)(?=[.?!]?(?:$|\n)|[.?!] )")
_JOINT = re.compile(r"(?:'s)?(?:,? (?:and|&|vs\.?|versus) |, ?)(?:(?:in|for|of|the) )?")
_SUBJECT = re.compile(r"'s\b| (?:is|was|has|lives|works|and [A-Z]\w+)\b|, (?:age|\d)")
_COMMANDS = stems(
    """add ask book buy calculate call cancel check compare convert create dear delete describe email explain extract
    find get give greet invite list look message open order play remind schedule search send set show summarize tell
    text track translate update use weather write"""
)


@dataclass(eq=False)
class Clue:
    value: Any
    kinds: tuple[str, ...]
    place: tuple[int, int]  # which text, and where in it: readings of the same words share a place, and are used once
    labels: frozenset[str] = frozenset()  # stems of the words beside it
    next_in_list: "Clue | None" = field(default=None, repr=False)  # Rome, for the Paris of "Paris and Rome"


class Clues:
    """What can be read from a request, and from the tool results that followed it."""

    def __init__(self, request: str = "", results: Sequence[Message] = ()) -> None:
        self.request = shortened(request)
        self.all = list(_read(self.request, 0))[:_MOST_CLUES]
        for source, result in enumerate(reversed(results[-8:]), 1):
            self.all += list(_read_result(result, source))[:_MOST_CLUES]
        if sentence := self.request.strip().partition("\n")[0][:_LONGEST_REQUEST]:
            self.all.append(Clue(sentence, ("request",), (-1, 0)))
        self._as_typed = f" {re.sub('[.,;:?!]{1,3}( |$)', ' ', self.request)} "
        self._words = f" {' '.join(words(self.request))} "

    def from_place(self, start: int) -> "Clues":
        """The same clues, with those from before this place in the request put last."""
        moved = copy(self)
        moved.all = sorted(self.all, key=lambda clue: clue.place < (0, start))
        return moved

    def mention(self, option: object) -> Clue | None:
        """Where the request names one of a field's options."""
        if not isinstance(option, str) or len(option) > 60:
            return None
        if re.search(r"\d|[^\x00-\x7f]", option) or option.lower() in FILLER:
            place = self._as_typed.find(f" {option} ") if len(option) > 1 else -1
        else:
            place = self._words.find(f" {' '.join(words(option))} ")
        return Clue(option, ("option",), (-2, place)) if place >= 0 else None


def shortened(text: str) -> str:
    """A long prompt says what it wants at its start or its end."""
    half = _READ_CHARACTERS // 2
    return text if len(text) <= _READ_CHARACTERS else f"{text[:half]}\n{text[-half:]}"


def _read(text: str, source: int, labels: frozenset[str] = frozenset()) -> Iterator[Clue]:
    found: list[tuple[Clue, int]] = []
    end = 0
    for match in _VALUE.finditer(text):
        start, value, kinds = _classified(match)
        if not kinds:
            continue
        before = words(text[max(end, start - 40) : start].rpartition(". ")[2])
        after = re.match(r"[ -]?([a-z]*)", text[match.end() : match.end() + 20])
        near = [word for word in before if word not in FILLER][-2:] + before[-1:]
        if "number" in kinds and after and after[1] and after[1] not in FILLER:
            near += ["age", "years"] if after[1] in ("year", "years") else [after[1]]
        if text[start - 1 : start] in ("$", "€", "£"):
            near += ["price", "amount", "cost", "total"]
        if kinds == ("name",) and before[-1:] in (["in"], ["at"], ["near"], ["from"], ["to"]):
            kinds = ("place",)
        found.append((Clue(value, kinds, (source, start), labels | frozenset(map(stem, near))), match.end()))
        if not str(value).isupper() or not str(value).isalpha():  # ISBN may be a value, or the next value's label
            end = match.end()
    _link_lists(text, found)
    for clue, _ in found:
        yield clue
        if clue.kinds == ("name",) and " " in clue.value:
            given, *_, family = clue.value.split()
            yield Clue(given, ("given",), clue.place)
            yield Clue(family, ("family",), (source, clue.place[1] + 1))
    yield from _read_phrases(text, source)


def _classified(match: re.Match[str]) -> tuple[int, Any, tuple[str, ...]]:
    """Where a value starts, what it is, and its kinds: none if it is no value after all."""
    kind, text, start = str(match.lastgroup), match[0], match.start()
    if kind == "name":
        first, _, rest = text.partition(" ")
        opens_sentence = not match.string[max(0, start - 3) : start].strip(" ")[-1:].strip(".!?\n:*-")
        if first.lower() in FILLER or (opens_sentence and stem(first.lower()) in _COMMANDS):
            text, start = rest, start + len(first) + 1
        elif opens_sentence and not rest and not _is_subject(match):
            text = ""
        if not text:
            return start, None, ()
    if text.lower() in _NUMBER_WORDS:
        return start, _NUMBER_WORDS.index(text.lower()) + 1, ("number",)
    if text.lower() in _KNOWN:
        return start, _SPELLED.get(text.lower(), text), (_KNOWN[text.lower()],)
    if kind == "number":
        digits = re.sub(r"[^\d.-]", "", text)
        if re.fullmatch(r"0\d+", digits):
            return start, digits, ("code", "postcode")
        return start, float(digits) if "." in digits else int(digits), (kind, "postcode")[: 1 + (len(text) == 5)]
    if kind == "list":
        with suppress(msgspec.DecodeError):
            return start, msgspec.json.decode(text.replace("'", '"')), (kind,)
        return start, [item.strip() for item in text[1:-1].split(",")], (kind,)
    if kind == "quoted":
        inner = _VALUE.fullmatch(text[1:-1])
        return start, text[1:-1], (kind, str(inner.lastgroup)) if inner and inner.lastgroup != "number" else (kind,)
    return start, text, (kind,)


def _is_subject(match: re.Match[str]) -> bool:
    """A capital says nothing at the start of a sentence, so what follows the word must show that it is a name."""
    alone = match[0] == match.string.strip(" .\n")
    return alone or match.string[: match.start()].endswith(": ") or bool(_SUBJECT.match(match.string, match.end()))


def _link_lists(text: str, found: list[tuple[Clue, int]]) -> None:
    """Links "A, B and C". Commas alone make no list, for "Paris, France" is one place."""
    for (clue, end), (following, _) in zip(reversed(found[:-1]), reversed(found[1:]), strict=True):
        joint = _JOINT.fullmatch(text, end, following.place[1])
        if not joint or (joint[0].startswith(",") and " and " not in joint[0] and not following.next_in_list):
            continue
        if clue.kinds[0] == following.kinds[0] or {clue.kinds[0], following.kinds[0]} <= {"city", "place", "name"}:
            clue.next_in_list = following
    for clue, _ in found:
        if clue.next_in_list:
            clue.next_in_list.labels |= clue.labels


def _read_phrases(text: str, source: int) -> Iterator[Clue]:
    """Values that only their surroundings give away."""
    for match in _EXPRESSION.finditer(text):
        yield Clue(match[0], ("expression",), (source, match.start()))
    for match in _TOPIC.finditer(text):
        is_term = len(parts := words(match[1])) <= 2 and FILLER.isdisjoint(parts)
        yield Clue(match[1], ("topic", "term") if is_term else ("topic",), (source, match.start(1)))
    for match in _AFTER_COLON.finditer(text):
        yield Clue(match[2], ("phrase",), (source, match.start(2)), stems(match[1]))
    for match in _STATED.finditer(text):
        items = [item for item in re.finditer(r"[\w-]+", match[2]) if item[0].lower() not in FILLER]
        values = [{"true": True, "false": False}.get(item[0].lower(), item[0]) for item in items]
        places = [(source, match.start(2) + item.start()) for item in items]
        listed = [Clue(value, ("word",), at, stems(match[1])) for value, at in zip(values, places, strict=True)]
        for clue, following in zip(listed, listed[1:], strict=False):  # noqa: RUF007
            clue.next_in_list = following
        yield from listed


def _read_result(result: Message, source: int) -> Iterator[Clue]:
    text, labels = shortened(result.text), stems(result.tool_name)
    try:
        data = msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        data = text
    pending: list[tuple[str, Any]] = [("", data)]
    for place, (key, value) in enumerate(pending):
        if place == _MOST_CLUES:
            break
        if isinstance(value, dict):
            # Gemini wants an object, so clients wrap a bare result in one.
            wrapper = len(value) == 1 and value.keys() <= {"result", "output", "return_value", "content"}
            pending += [(key if wrapper else name, item) for name, item in value.items()]
        elif isinstance(value, list):
            pending += [(key, item) for item in value[:3]]
        elif key and value is not None:
            yield Clue(value, ("field",), (source, -place), stems(key))
        elif isinstance(value, str):
            yield from _read(value, source, labels)
        elif value is not None:
            yield Clue(value, ("number", "field"), (source, -place), labels | stems("result answer"))
