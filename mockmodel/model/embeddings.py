"""Text to a vector. Part of it says which words a text uses, and part what the network makes of them."""

import asyncio
from collections.abc import Sequence
from functools import lru_cache
from hashlib import shake_128

import numpy as np

from mockmodel.model.exact import LENGTH, Floats, squared_lengths
from mockmodel.model.tokenizer import BYTES, Tokenizer
from mockmodel.model.transformer import Cache, Span, Transformer

_BATCH = 8  # texts between turns of the event loop
_OPENING_TOKENS = 48  # what the network reads of a text
_MOST_CHARACTERS = 65_536  # what the words are taken from
_MEANING_SHARE = 0.8
_COMMON_TOKENS = 2000  # the earlier a token is among these, the less it says about a text


async def embed(transformer: Transformer, tokenizer: Tokenizer, texts: Sequence[str], dimensions: int) -> Floats:
    vectors = np.empty((len(texts), dimensions), np.float32)
    cache = Cache(transformer.shape)  # one will do: each span writes its rows just before it reads them
    for first in range(0, len(texts), _BATCH):
        batch = [text[:_MOST_CHARACTERS] for text in texts[first : first + _BATCH]]
        meanings = transformer.read([_as_question(tokenizer, cache, text) for text in batch])
        words = _unit(np.stack([_words(transformer, tokenizer, text) for text in batch]))
        features = np.rint(np.hstack([words * LENGTH, meanings * _MEANING_SHARE]))
        vectors[first : first + _BATCH] = _unit(features @ _projection(features.shape[1], dimensions))
        await asyncio.sleep(0)
    return vectors


def _as_question(tokenizer: Tokenizer, cache: Cache, text: str) -> Span:
    """The network's state as it is about to answer says what it takes the topic to be."""
    opening = tokenizer.encode(text[: 8 * _OPENING_TOKENS])[:_OPENING_TOKENS]
    return Span(cache, 0, [tokenizer.marks["user"], *opening, tokenizer.end, tokenizer.marks["assistant"]], 1)


def _words(transformer: Transformer, tokenizer: Tokenizer, text: str) -> Floats:
    """The sum of the tokens' directions, in which rare tokens count for more."""
    tokens, counts = np.unique(tokenizer.encode(" " + text.lower()), return_counts=True)
    weights = np.rint(np.sqrt(counts) * (1 + np.clip(tokens - len(BYTES), 0, _COMMON_TOKENS) // 20))
    directions = np.rint(_unit(np.rint(transformer.embedding[tokens] * 1024)) * 256).astype(np.float64)
    total: Floats = np.rint(weights @ directions / 16).astype(np.float32)
    return total


def _unit(rows: Floats) -> Floats:
    unit: Floats = (rows / np.sqrt(np.maximum(squared_lengths(rows), 1))).astype(np.float32)
    return unit


@lru_cache(4)
def _projection(features: int, dimensions: int) -> Floats:
    """Random signs keep angles nearly as they are. Asking for more dimensions only adds columns."""
    bits = np.unpackbits(np.frombuffer(shake_128(b"mockmodel").digest(features * dimensions // 8), np.uint8))
    return bits.reshape(dimensions, features).T.astype(np.float32) * 2 - 1
