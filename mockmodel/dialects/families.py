"""All that depends on the model's name. A name that matches no row gets no restrictions."""

import re
from collections.abc import Set
from functools import lru_cache

from msgspec import Struct


class Family(Struct, frozen=True):
    pattern: str  # a regular expression for the whole name, less a final -YYYY-MM-DD
    context_window: int | None = None
    max_output: int | None = None  # the largest token limit that a request may set
    lacks: Set[str] = frozenset()  # what the provider refuses for these models, in the dialect's own words
    habits: Set[str] = frozenset()  # other ways in which they differ


_GPT_4 = {"reasoning", "audio"}
_O_SERIES = {"max_tokens", "audio", "sampling_while_thinking"}
_GPT_5 = _O_SERIES | {"stop", "web_search"}

# The first match counts.
FAMILIES = (
    # OpenAI
    Family(r"gpt-3\.5-turbo(-0125|-1106)?", 16_385, 4_096, _GPT_4 | {"json_schema", "image"}, {"named_call_stops"}),
    Family(r"gpt-4(-0613)?", 8_192, None, _GPT_4 | {"json_schema", "json_object", "image"}, {"named_call_stops"}),
    Family(r"gpt-4-turbo", 128_000, 4_096, _GPT_4 | {"json_schema"}, {"named_call_stops"}),
    Family(r"gpt-4o(-mini)?", 128_000, 16_384, _GPT_4, {"named_call_stops"}),
    Family(r"gpt-4\.1(-mini|-nano)?", 1_047_576, 32_768, _GPT_4, {"named_call_stops"}),
    Family(r"gpt-4o(-mini)?-search-preview", 128_000, 16_384, {"stop", "tools", "file", "json_object"}, {"searches"}),
    Family(r"gpt-audio", 128_000, 16_384, {"json_schema", "json_object", "image", "web_search"}, {"speaks"}),
    Family(r"o1-mini", 128_000, 65_536, _O_SERIES | {"system"}, {"thinks"}),
    Family(r"o1|o3-mini", 200_000, 100_000, _O_SERIES, {"thinks"}),
    Family(r"o3|o4-mini", 200_000, 100_000, _O_SERIES | {"stop"}, {"thinks", "forbids_logprobs"}),
    Family(r"gpt-5(-mini|-nano)?", 400_000, 128_000, _GPT_5, {"thinks", "forbids_logprobs"}),
    Family(r"gpt-5\.([12]|4-mini|4-nano)", 400_000, 128_000, _GPT_5),
    Family(r"gpt-5\.4", 1_050_000, 128_000, _GPT_5 | {"tools_while_thinking"}),
    Family(r"gpt-5\.5", 1_050_000, 128_000, _GPT_5, {"thinks"}),
    Family(r"gpt-5\.6(-sol|-terra|-luna)?", 1_050_000, 128_000, _GPT_5 | {"tools_while_thinking"}, {"thinks"}),
    Family(r"text-embedding-3-small", 8_192, 1_536),  # an embedding model's output is its dimensions
    Family(r"text-embedding-3-large", 8_192, 3_072),
    Family(r"text-embedding-ada-002", 8_192, 1_536, {"dimensions"}),
)
_UNKNOWN = Family("")
_LONGEST_NAME = 100


def family(model: str) -> Family:
    return _look_up(model) if len(model) <= _LONGEST_NAME else _UNKNOWN


@lru_cache(maxsize=256)
def _look_up(model: str) -> Family:
    name = re.sub(r"-\d{4}-\d\d-\d\d$", "", model)
    return next((row for row in FAMILIES if re.fullmatch(row.pattern, name)), _UNKNOWN)
