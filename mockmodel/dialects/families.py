"""All that depends on the model's name. A name that matches no row gets no restrictions."""

import re
from functools import lru_cache

from msgspec import Struct


class Family(Struct, frozen=True):
    pattern: str  # a regular expression for the whole name
    context_window: int | None = None
    max_output: int | None = None  # the largest token limit that a request may set
    lacks: tuple[str, ...] = ()  # what the provider refuses for these models, in the dialect's own words


# The first match counts.
FAMILIES = (
    Family(r"gpt-4o(-mini)?(-\d{4}-\d\d-\d\d)?", 128_000, 16_384),
)
_UNKNOWN = Family("")


@lru_cache(maxsize=256)
def family(model: str) -> Family:
    return next((row for row in FAMILIES if re.fullmatch(row.pattern, model)), _UNKNOWN)
