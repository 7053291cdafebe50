"""Regular expressions from schemas: matching them in bounded time, and finding strings that match."""

import string
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import count
from math import inf
from random import Random

import regex
from llguidance import LLMatcher, LLParserLimits, LLTokenizer

from mockmodel.replies.generated.schema.effort import MAX_STRING_LENGTH, SchemaError, spend, timed

MAX_PATTERN_SIZE = 10_000

# An escape, a class, a group's opening, a count, or one character.
_SYMBOL = regex.compile(
    r"\\[pPux]\{[^}]{0,40}\}|\\k<\w+>|\\.|\[\^?+(?:\\.|[^\]\\])*+\]"
    r"|\(\?(?:<?[=!]|P?<\w+>|[a-z-]*:|>)|\(\?(?:[a-z]+|P=\w+)\)|\{(?:\d{1,9},?\d{0,9}|,\d{1,9})\}|.",
    regex.DOTALL,
)
_COUNT = regex.compile(r"\{(\d*),?\d*\}")
_ANCHORS = ("^", "$", r"\A", r"\Z", r"\z", r"\b", r"\B")
_ANY = "(?s:.)"
_ASCII = {r"\d": "0-9", r"\w": "0-9A-Za-z_"}
_LIMITS = LLParserLimits(initial_lexer_fuel=2_000_000, step_lexer_fuel=2_000_000, verbose_errors=False)

_LOWER, _UPPER, _DIGITS = (text.encode() for text in (string.ascii_lowercase, string.ascii_uppercase, "1234567890"))
_MARKS = b"@.-_:/ !#$%&*+,;=?'()<>[]^`{|}~\"\\"
_OTHERS = bytes([*range(0xE4, 0xEA), *range(0x80, 0x100), 10, 9, *range(0x80)])
_COMFORTABLE_LENGTH = 6

Tree = list["str | Tree"]  # a group is a list that starts with its opening


def matches(pattern: str, text: str) -> bool:
    spend(1 + len(text) // 200)
    with timed(pattern) as seconds:
        return _compiled(pattern).search(text, timeout=seconds, concurrent=True) is not None


@lru_cache(64)
def _compiled(pattern: str) -> regex.Pattern[str]:
    # The regex library writes out every counted repetition, so their product must be known first.
    if len(pattern) > MAX_PATTERN_SIZE or _unrolled_size(_parsed(pattern)) > MAX_PATTERN_SIZE:
        raise SchemaError(f"has a pattern that is too large: {pattern[:80]!r}")
    try:
        return regex.compile("".join(map(_for_python, _SYMBOL.findall(pattern))), cache_pattern=False)
    except (regex.error, ValueError, KeyError) as error:
        raise SchemaError(f"has a pattern that is not valid: {pattern[:80]!r} ({error})") from None


def _for_python(symbol: str) -> str:
    if symbol.startswith(r"\k<"):
        return rf"\g{symbol[2:]}"
    symbol = regex.sub(r"\\u\{(\w{1,6})\}", lambda code: rf"\U{code[1]:0>8}", symbol) if "u{" in symbol else symbol
    return {"[^]": _ANY, "[]": "(?!)"}.get(symbol, symbol)


def _parsed(pattern: str) -> Tree:
    open_groups: list[Tree] = [["(?:"]]
    for symbol in _SYMBOL.findall(pattern):
        if symbol[0] == "(" and symbol[-1] != ")":
            open_groups[-1].append(group := [symbol])
            open_groups.append(group)
        elif symbol == ")" and len(open_groups) > 1:
            open_groups.pop()
        else:
            open_groups[-1].append(symbol)
    return open_groups[0]


def _unrolled_size(group: Tree) -> int:
    sizes = [1]
    for item in group[1:]:
        if isinstance(item, list):
            sizes.append(_unrolled_size(item))
        elif times := _COUNT.fullmatch(item):
            sizes[-1] *= int(times[1] or 0) + 1
        else:
            sizes.append(1)
    return sum(sizes)


def samples(patterns: Sequence[str], shortest: int, longest: float) -> Iterator[str]:
    """Short strings that probably match every pattern, the same ones each time. The caller checks them.

    llguidance has no lookarounds or backreferences. Lookaheads at the start are intersected, and the rest is loosened.
    """
    for pattern in patterns:
        _compiled(pattern)
    for alphabet in ("[ -~]", _ANY):
        terms = [term for pattern in patterns for term in _terms(pattern, alphabet)]
        for slack in (12, 24, 48, 128, 512, inf):
            most = min(longest, shortest + slack)
            length = f"/{alphabet}{{{shortest},{'' if most == inf else most}}}/"
            grammar = f"start: TEXT\nTEXT: {' & '.join(terms if most == inf and not shortest else [*terms, length])}"
            for seed in count():
                text, steps = _walk(grammar, seed, patterns[0])
                spend(steps)
                if text is not None:
                    yield text
                elif not seed:
                    break
            if most == longest:
                break


def _terms(pattern: str, alphabet: str) -> Iterator[str]:
    """Lark terms for one pattern, to be intersected."""
    rest = f"{alphabet}*"
    body, groups = _parsed(pattern)[1:], dict[str, str]()
    while len(body) == 1 and isinstance(body[0], list) and body[0][0] in ("(", "(?:"):
        body = body[0][1:]
    for item in body if "|" not in body else ():
        if isinstance(item, list) and item[0] in ("(?=", "(?!"):
            ahead = _loosened(["(?:", *item[1:]], alphabet, groups) + ("" if item[-1] == "$" else rest)
            yield f"/{ahead}/" if item[0] == "(?=" else f"~/{ahead}/"
        elif item not in _ANCHORS:
            break
    symbols = set(_SYMBOL.findall(pattern))
    before = "" if symbols & {"^", r"\A", r"\b"} else rest
    after = "" if symbols & {"$", r"\Z", r"\z", r"\b"} else rest
    yield f"/{before}{_loosened(['(?:', *body], alphabet, groups)}{after}/"


def _loosened(group: Tree, alphabet: str, groups: dict[str, str]) -> str:
    """A group in llguidance's syntax, without its assertions. A backreference repeats its group's expression."""
    opening = str(group[0])
    if opening[-1] in "=!":
        return "(?:)"
    names = []
    if opening == "(" or (opening[-1] == ">" and opening != "(?>"):
        names = [str(sum(map(str.isdigit, groups)) + 1), opening.strip("(?>").partition("<")[2] or "("]
        groups[names[0]] = ""
    parts = []
    for item in group[1:]:
        if isinstance(item, list):
            parts.append(_loosened(item, alphabet, groups))
        elif reference := regex.fullmatch(r"\\([1-9])|\\k<(\w+)>|\(\?P=(\w+)\)", item):
            parts.append(groups.get(reference[reference.lastindex or 1], ""))
            spend(len(parts[-1]))
        else:
            parts.append(_for_llguidance(item, alphabet))
    text = f"{opening if opening.endswith(':') else '(?:'}{''.join(parts)})"
    groups.update(dict.fromkeys(names, text))
    return text


def _for_llguidance(symbol: str, alphabet: str) -> str:
    if symbol in _ANCHORS:
        return ""
    if symbol in (".", "[^]"):
        return alphabet
    if symbol in _ASCII:
        return f"[{_ASCII[symbol]}]"
    if symbol[0] == "[" and len(symbol) > 1:
        return f"[{regex.sub(_IN_CLASS, lambda found: _literal(found[0]), symbol[1:-1])}]"
    if symbol.startswith("{,"):
        return f"{{0{symbol[1:]}"
    return _literal(symbol) if symbol in "/{}]\n\r" or (symbol[0] == "\\" and len(symbol) == 2) else symbol


_IN_CLASS = regex.compile(r"\\[pPux]\{[^}]*\}|(?<=\\[dws])-|\\.|[\[/&~\n\r]", regex.DOTALL)


def _literal(symbol: str) -> str:
    """Dialects differ on which punctuation may be escaped, and all of them read a code."""
    if symbol in _ASCII or len(symbol) > 2 or symbol[-1].isalnum():
        return _ASCII.get(symbol, symbol)
    return rf"\x{{{ord(symbol[-1]):x}}}"


@cache
def _bytes_tokenizer() -> LLTokenizer:
    return LLTokenizer("byte")


@lru_cache(256)
def _walk(grammar: str, seed: int, pattern: str) -> tuple[str | None, int]:
    """One string of the grammar, if it has any, and the steps to charge for it whether or not it was cached."""
    with timed(pattern):
        matcher = LLMatcher(_bytes_tokenizer(), grammar, log_level=0, limits=_LIMITS)
    random = Random(seed)
    enough = _COMFORTABLE_LENGTH + seed % 4 if seed % 8 < 6 else 0
    classes = [_LOWER, _UPPER, _DIGITS, _MARKS, _OTHERS]
    text, run = bytearray(), 0
    while not matcher.is_error() and len(text) <= MAX_STRING_LENGTH:
        if matcher.is_accepting() and (len(text) >= enough or matcher.is_stopped()):
            return text.decode(), 30 + len(text)
        with timed(pattern):
            allowed = matcher.compute_logit_bias()
        order = classes
        if run >= 3 and not matcher.is_accepting():  # a separator may be what the pattern is waiting for
            order = [_MARKS, *classes] if sum([allowed[byte] > 0 for byte in _MARKS]) < 8 else classes
        elif seed > 8:
            order = [*random.sample(classes[:3], 3), *classes[3:]]
        for characters in order:
            if options := [byte for byte in characters if allowed[byte]]:
                # One walk takes the first option, so that a backreference gets its group's text again.
                byte = options[0] if seed == 3 or (characters is _MARKS and seed < 4) else random.choice(options)
                break
        else:
            break
        run = 0 if characters is _MARKS else run + 1
        text.append(byte)
        matcher.consume_token(byte)
    # Any other end means that the library ran to one of its own limits, or could not read the pattern.
    return None, 100 if "NoExtension" in matcher.get_error() else 5000
