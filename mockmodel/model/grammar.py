"""Constrained decoding by llguidance: fixed text, with gaps that the model fills under a token mask."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

import numpy as np
from llguidance import LLMatcher, LLTokenizer
from llguidance.tiktoken import lltokenizer_from_encoding
from numpy.typing import NDArray

from mockmodel.model.tokenizer import Tokenizer


@dataclass(frozen=True)
class OneOf:
    texts: tuple[str, ...]


@dataclass(frozen=True)
class Words:
    """At least one word and at most `most`, with nothing in them that JSON would escape."""

    most: int


Gap = OneOf | Words

LONGEST_WORD = 16  # characters, with the punctuation and the space before it
_LETTERS = "A-Za-zÀ-ÖØ-öø-ưẠ-ỹ"
_WORD = f"[{_LETTERS}0-9][{_LETTERS}0-9'-]{{0,13}}"


def compile_grammar(tokenizer: Tokenizer, segments: Iterable[str | Gap]) -> "Grammar":
    expression = "".join(_expression(segment) for segment in _joined(segments))
    return Grammar(tokenizer, _matcher(tokenizer, expression).deep_copy())


class Grammar:
    """A job's Constraint."""

    def __init__(self, tokenizer: Tokenizer, matcher: LLMatcher) -> None:
        self._tokenizer = tokenizer
        self._matcher = matcher

    def forced(self) -> list[int]:
        tokens = self._matcher.compute_ff_tokens()
        self._matcher.consume_tokens(tokens)
        return tokens

    def done(self) -> bool:
        return self._matcher.is_stopped()

    def mask(self) -> NDArray[np.bool_]:
        bits = np.frombuffer(self._matcher.compute_bitmask(), np.uint8)
        return np.unpackbits(bits, count=self._tokenizer.size, bitorder="little").view(np.bool_)

    def accept(self, token: int) -> None:
        self._matcher.consume_token(token)


def _joined(segments: Iterable[str | Gap]) -> Iterable[str | Gap]:
    for fixed, run in groupby(segments, key=lambda segment: isinstance(segment, str)):
        together = list(run)
        yield from ["".join(map(str, together))] if fixed else together


def _expression(segment: str | Gap) -> str:
    if isinstance(segment, str):
        return "".join([char if char.isalnum() else rf"\x{{{ord(char):x}}}" for char in segment])
    if isinstance(segment, OneOf):
        return f"(?:{'|'.join(map(_expression, segment.texts))})"
    return f"[{_LETTERS}][{_LETTERS}0-9'-]{{0,13}}(?:,? {_WORD}){{0,{segment.most - 1}}}[.!?]?"


@lru_cache(64)
def _matcher(tokenizer: Tokenizer, expression: str) -> LLMatcher:
    return LLMatcher(_vocabulary(tokenizer), LLMatcher.grammar_from_regex(expression), log_level=0)


@lru_cache(2)
def _vocabulary(tokenizer: Tokenizer) -> LLTokenizer:
    return lltokenizer_from_encoding(tokenizer.encoding, eos_token=tokenizer.end, slices=[])
