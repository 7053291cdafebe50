"""Learns a byte-level BPE vocabulary: the commonest pair of tokens becomes a new token, again and again."""

from collections.abc import Iterable

import rustbpe

from mockmodel.model.tokenizer import MARKS, WORD_PATTERN


def learn_vocabulary(texts: Iterable[str], size: int) -> list[bytes]:
    """`size` includes the template's marks. Too little text gives fewer tokens."""
    learner = rustbpe.Tokenizer()
    learner.train_from_iterator(iter(texts), size - len(MARKS), pattern=WORD_PATTERN)
    ranked = sorted(learner.get_mergeable_ranks(), key=lambda pair: pair[1])
    return list(dict.fromkeys(bytes(token) for token, _ in ranked))
