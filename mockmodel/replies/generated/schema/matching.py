"""Checks strings against a schema's regular expressions, in bounded time and memory."""

from functools import lru_cache

import regex

from mockmodel.replies.generated.schema.effort import SchemaError, spend, timed

MAX_PATTERN_SIZE = 10_000

# An escape, a class, a group's opening, a count, or one character.
_SYMBOL = regex.compile(
    r"\\[pPux]\{[^}]{0,40}\}|\\k<\w+>|\\.|\[\^?+(?:\\.|[^\]\\])*+\]"
    r"|\(\?(?:<?[=!]|P?<\w+>|[a-z-]*:|>)|\(\?(?:[a-z]+|P=\w+)\)|\{(?:\d{1,9},?\d{0,9}|,\d{1,9})\}|.",
    regex.DOTALL,
)
_COUNT = regex.compile(r"\{(\d*),?\d*\}")

Group = list["str | Group"]  # its opening, and then its symbols and inner groups


def matches(pattern: str, text: str) -> bool:
    spend(1 + len(text) // 200)
    with timed(pattern) as seconds:
        return compiled(pattern).search(text, timeout=seconds, concurrent=True) is not None


@lru_cache(64)
def compiled(pattern: str) -> regex.Pattern[str]:
    # The regex library writes out every counted repetition, so their product must be known first.
    if len(pattern) > MAX_PATTERN_SIZE or _unrolled_size(parsed(pattern)) > MAX_PATTERN_SIZE:
        raise SchemaError(f"has a pattern that is too large: {pattern[:80]!r}")
    try:
        return regex.compile("".join(map(_for_python, _SYMBOL.findall(pattern))), cache_pattern=False)
    except (regex.error, ValueError, KeyError) as error:
        raise SchemaError(f"has a pattern that is not valid: {pattern[:80]!r} ({error})") from None


def parsed(pattern: str) -> Group:
    open_groups: list[Group] = [["(?:"]]
    for symbol in _SYMBOL.findall(pattern):
        if symbol[0] == "(" and symbol[-1] != ")":
            open_groups[-1].append(group := [symbol])
            open_groups.append(group)
        elif symbol == ")" and len(open_groups) > 1:
            open_groups.pop()
        else:
            open_groups[-1].append(symbol)
    return open_groups[0]


def _for_python(symbol: str) -> str:
    """Schemas use JavaScript's syntax."""
    if symbol.startswith(r"\k<"):
        return rf"\g{symbol[2:]}"
    symbol = regex.sub(r"\\u\{(\w{1,6})\}", lambda code: rf"\U{code[1]:0>8}", symbol) if "u{" in symbol else symbol
    return {"[^]": "(?s:.)", "[]": "(?!)"}.get(symbol, symbol)


def _unrolled_size(group: Group) -> int:
    sizes = [1]
    for item in group[1:]:
        if isinstance(item, list):
            sizes.append(_unrolled_size(item))
        elif times := _COUNT.fullmatch(item):
            sizes[-1] *= int(times[1] or 0) + 1
        else:
            sizes.append(1)
    return sum(sizes)
