"""How well tools fit a request, judged by the words that they share with it."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from mockmodel.chat import Tool
from mockmodel.replies.generated.words import related, stem, stems, topics, words

_MOST_TOOLS = 6
# What one shared word is worth, by where the tool has it.
_IN_NAME, _NEAR_NAME, _IN_SUMMARY, _NEAR_SUMMARY, _ELSEWHERE = 12, 8, 6, 5, 2
_ENOUGH = 5

_OUTPUT_NAME = re.compile(
    r"final|(?:formatted|structured)_?output|^(?:submit_?)?(?:answer|result|response|output)$"
    r"|^(?:submit|finish|done|respond|terminate|json|extract-\d+|attempt_completion|task_complete)$",
    re.IGNORECASE,
)
_OUTPUT_DESCRIPTION = re.compile(r"\bfinal (?:response|answer|result|output)|ends th\w+ conversation", re.IGNORECASE)
_CLASS_NAME = re.compile(r"[A-Z][A-Za-z0-9]*")
_ACTIONS = stems(
    "add book calculate cancel check create delete fetch find get list look lookup read run search send set"
)
_SCHEMA_WORDS = stems(
    "type object properties string integer number boolean array items required description title additional false "
    "true enum default null strict"
)
_SIGNS = {
    r"\d ?[*×x] ?\d": "multiply",
    r"\d ?\+ ?\d": "add",
    r"\d [-−] \d": "subtract",
    r"\d (?:/|÷) \d": "divide",
    r"https?://": "url",
    r"\w@\w": "email",
    r"\w\.(?:txt|csv|md|py|pdf|log)\b": "file",
}
_ASKS_FOR_A_TOOL = re.compile(
    r"\b(?:use|using|call|invoke|run|try)\b[^.?!\n]{0,40}\b(?:tool|function)s?\b", re.IGNORECASE
)
_QUESTION = re.compile(r"\b(?:who|what|when|where|which|why|how|tell me about|find|look up)\b", re.IGNORECASE)
_SMALL_TALK = stems("morning afternoon evening bye goodbye doing name nice great greetings")
_SEARCH = stems("search query google retriever")


class Profile(NamedTuple):
    name: frozenset[str]
    near_name: frozenset[str]
    summary: frozenset[str]
    near_summary: frozenset[str]
    elsewhere: frozenset[str]


def is_output_tool(tool: Tool, forced: bool) -> bool:
    """Whether a framework takes a call of this tool as the agent's answer.

    LangChain names such a tool after the class of the output, and forces a call on every step.
    """
    if _OUTPUT_NAME.search(tool.name) and "finaliz" not in tool.name.lower():
        return True
    return (forced and _is_class(tool)) or bool(_OUTPUT_DESCRIPTION.search(tool.description[:120]))


def _is_class(tool: Tool) -> bool:
    """Named as a kind of thing (Invoice), and not as an action (GetInvoice)."""
    return bool(_CLASS_NAME.fullmatch(tool.name)) and not _ACTIONS & stems(words(tool.name)[0])


def fitting(tools: Sequence[Tool], request: str, system: str = "") -> list[Tool]:
    """The best tool, and others that fit words which it leaves over, in the order that the request mentions them."""
    if named := _named_in(request, tools):
        return named[:_MOST_TOOLS]
    asked = _asked(request)
    chosen: list[tuple[int, Tool]] = []
    left = _scores(tools, asked)
    while left and len(chosen) < _MOST_TOOLS:
        tool = max(left, key=lambda tool: _total(tool, left[tool]))
        worth = left.pop(tool)
        if sum(worth.values()) < _ENOUGH or (chosen and max(worth.values()) < _NEAR_NAME):
            break
        chosen.append((min([asked[word] for word in worth]), tool))
        # A word in another tool's name still asks for that tool, unless this one's name has it too.
        for other, rest in left.items():
            left[other] = {
                word: value
                for word, value in rest.items()
                if worth.get(word, 0) < value == _IN_NAME or word not in worth
            }
    return [tool for _, tool in sorted(chosen, key=lambda pair: pair[0])] or _fallback(tools, request, system)


def best(tools: Sequence[Tool], request: str) -> Tool:
    """For when some tool must be called, however poorly it fits."""
    scores = _scores(tools, _asked(request))
    return max(tools, key=lambda tool: sum(scores[tool].values()))


def _fallback(tools: Sequence[Tool], request: str, system: str) -> list[Tool]:
    if tools and _ASKS_FOR_A_TOOL.search(request):
        return [best(tools, request)]
    if not topics(request) - _SMALL_TALK:
        return []
    if len(named := _named_in(system, tools)) == 1:
        return named
    if len(tools) == 1 and _is_class(tools[0]) and not _profile(tools[0]).near_name:
        return list(tools)  # structured output, asked of a model whose calls cannot be forced
    searches = [
        tool for tool in tools if _SEARCH & stems(tool.name) and _profile(tool).name <= related(_SEARCH) | _SEARCH
    ]
    searches = searches or [tool for tool in tools if "search engine" in tool.description[:200].lower()]
    return searches[:1] if _QUESTION.search(request) else []


def _named_in(text: str, tools: Sequence[Tool]) -> list[Tool]:
    """A name that is a plain word counts only with "tool" or a bracket after it."""
    places: dict[str, int] = {}
    for found in re.finditer(r"([\w-]+)(['\"`]?(?: tool\b| function\b|\())?", text):
        if found[2] or not (found[1].isalpha() and found[1][1:].islower()):
            places.setdefault(found[1], found.start())
    return sorted([tool for tool in tools if tool.name in places], key=lambda tool: places[tool.name])


def _asked(request: str) -> dict[str, int]:
    """The stems of a request, each with the place where it first comes."""
    meant = topics(request)
    places = {stem(word): place for place, word in reversed(list(enumerate(words(request))))}
    signs = [stem(word) for sign, word in _SIGNS.items() if re.search(sign, request)]
    return dict.fromkeys(signs, len(places)) | {word: place for word, place in places.items() if word in meant}


def _scores(tools: Sequence[Tool], asked: dict[str, int]) -> dict[Tool, dict[str, int]]:
    """What each word of the request is worth to each tool. A word in many descriptions tells them apart poorly."""
    profiles = {tool: _profile(tool) for tool in tools}
    spread = Counter([word for profile in profiles.values() for word in profile.summary if word in asked])
    scores: dict[Tool, dict[str, int]] = {}
    for tool, profile in profiles.items():
        worth = scores.setdefault(tool, {})
        values = (_IN_NAME, _NEAR_NAME, _IN_SUMMARY, _NEAR_SUMMARY, _ELSEWHERE)
        for known, value in zip(profile, values, strict=True):
            for word in known.intersection(asked):
                worth.setdefault(word, _ELSEWHERE if value == _IN_SUMMARY and spread[word] > 3 else value)
    return scores


def _total(tool: Tool, worth: dict[str, int]) -> tuple[int, int]:
    """Of two that fit alike, the one with fewer unasked words in its name: get_order before cancel_order."""
    return sum(worth.values()), -len(_profile(tool).name.difference(worth))


def _profile(tool: Tool) -> Profile:
    return _read_profile(tool.name[:128], tool.description[:600], tool.schema[:1200])


@lru_cache(2048)
def _read_profile(name: str, description: str, schema: str) -> Profile:
    first_sentence = re.split(r"\. |\n", description.strip(), maxsplit=1)[0]
    # In "Get the weather for a city", the city is only what the tool takes.
    summary = topics(re.split(r" (?:for|in|of|from|at|by) (?:an?|the given|the specified) ", first_sentence)[0])
    named, summary = topics(name), summary - {"user"}
    return Profile(named, related(named), summary, related(summary), topics(f"{description} {schema}") - _SCHEMA_WORDS)
