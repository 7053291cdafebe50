"""All that depends on the model's name. A name that matches no row gets no restrictions."""

import re
from collections.abc import Set
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace


class Family(Struct, frozen=True):
    pattern: str  # a regular expression for the whole name, less a final -YYYY-MM-DD
    context_window: int | None = None
    max_output: int | None = None  # the largest token limit that a request may set
    lacks: Set[str] = frozenset()  # what the provider refuses for these models, in the dialect's own words
    habits: Set[str] = frozenset()  # other ways in which they differ
    cache_minimum: int = 0  # the fewest tokens that the provider caches


_GPT_4 = {"reasoning", "audio"}
_O_SERIES = {"max_tokens", "audio", "sampling_while_thinking"}
_GPT_5 = _O_SERIES | {"stop", "web_search"}

_SNAPSHOT = r"(-\d{8}|-latest)?"
_CLAUDE_4 = {"thinking.adaptive", "output_format", "effort"}
_CLAUDE_3 = _CLAUDE_4 | {"thinking.enabled"}
_CLAUDE_4_5 = {"thinking.adaptive", "temperature_with_top_p"}
_CLAUDE_4_6 = {"prefill", "temperature_with_top_p", "xhigh"}
_CLAUDE_4_7 = {"prefill", "thinking.enabled", "sampling"}
_CLAUDE_5_5 = _CLAUDE_4_7 | {"thinking.disabled", "forced_tool"}

_RELEASE = r"(-(preview|exp|latest|\d{3})(-\d\d-\d+)?)?"
_GEMINI_2_5 = {"call_ids", "tools_with_json", "thinking_level", "penalties", "streamed_logprobs"}
_GEMINI_2 = _GEMINI_2_5 - {"penalties"} | {"signatures", "external_files", "mime_parameters"}
_GEMINI_3 = {"unsigned_calls", "streamed_logprobs"}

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
    Family(r"o3|o4-mini", 200_000, 100_000, _O_SERIES | {"stop", "lone_reasoning"}, {"thinks", "forbids_logprobs"}),
    Family(r"gpt-5(-mini|-nano)?", 400_000, 128_000, _GPT_5 | {"lone_reasoning"}, {"thinks", "forbids_logprobs"}),
    Family(r"gpt-5\.([12]|4-mini|4-nano)", 400_000, 128_000, _GPT_5),
    Family(r"gpt-5\.4", 1_050_000, 128_000, _GPT_5 | {"tools_while_thinking"}),
    Family(r"gpt-5\.5", 1_050_000, 128_000, _GPT_5, {"thinks"}),
    Family(r"gpt-5\.6(-sol|-terra|-luna)?", 1_050_000, 128_000, _GPT_5 | {"tools_while_thinking"}, {"thinks"}),
    Family(r"text-embedding-3-small", 8_192, 1_536),  # an embedding model's output is its dimensions
    Family(r"text-embedding-3-large", 8_192, 3_072),
    Family(r"text-embedding-ada-002", 8_192, 1_536, {"dimensions"}),
    # Anthropic
    Family(rf"claude-3-haiku{_SNAPSHOT}", 200_000, 4_096, _CLAUDE_3 | {"citations"}, cache_minimum=2_048),
    Family(rf"claude-3-opus{_SNAPSHOT}", 200_000, 4_096, _CLAUDE_3, cache_minimum=1_024),
    Family(rf"claude-3-5-haiku{_SNAPSHOT}", 200_000, 8_192, _CLAUDE_3, cache_minimum=2_048),
    Family(rf"claude-3-5-sonnet{_SNAPSHOT}", 200_000, 8_192, _CLAUDE_3, cache_minimum=1_024),
    Family(rf"claude-(3-7-sonnet|sonnet-4(-0)?){_SNAPSHOT}", 200_000, 64_000, _CLAUDE_4, cache_minimum=1_024),
    Family(rf"claude-opus-4(-0)?{_SNAPSHOT}", 200_000, 32_000, _CLAUDE_4, cache_minimum=1_024),
    Family(rf"claude-opus-4-1{_SNAPSHOT}", 200_000, 32_000, _CLAUDE_4_5 | {"effort"}, cache_minimum=1_024),
    Family(rf"claude-haiku-4-5{_SNAPSHOT}", 200_000, 64_000, _CLAUDE_4_5 | {"effort"}, cache_minimum=4_096),
    Family(rf"claude-sonnet-4-5{_SNAPSHOT}", 200_000, 64_000, _CLAUDE_4_5 | {"effort"}, cache_minimum=1_024),
    Family(rf"claude-opus-4-5{_SNAPSHOT}", 200_000, 64_000, _CLAUDE_4_5 | {"xhigh"}, cache_minimum=4_096),
    Family(r"claude-sonnet-4-6", 1_000_000, 128_000, _CLAUDE_4_6, cache_minimum=1_024),
    Family(r"claude-opus-4-6", 1_000_000, 128_000, _CLAUDE_4_6, cache_minimum=4_096),
    Family(r"claude-opus-4-7", 1_000_000, 128_000, _CLAUDE_4_7, cache_minimum=2_048),
    Family(r"claude-(opus-4-8|sonnet-5)", 1_000_000, 128_000, _CLAUDE_4_7, cache_minimum=1_024),
    Family(r"claude-(opus-5|haiku-5-5|(fable|mythos)-5)", 1_000_000, 128_000, _CLAUDE_4_7, cache_minimum=512),
    Family(r"claude-((opus|sonnet)-5-[56]|(fable|mythos)-5-[12])", 1_000_000, 128_000, _CLAUDE_5_5, cache_minimum=512),
    # Gemini
    Family(r"gemini-2\.0-flash-preview-image-generation", 32_768, 8_192, _GEMINI_2 | {"tools", "json"}),
    Family(rf"gemini-(1\.5|2\.0)-flash(-lite)?{_RELEASE}", 1_048_576, 8_192, _GEMINI_2),
    Family(r"gemini-2\.5-flash-lite", 1_048_576, 65_536, _GEMINI_2_5 | {"logprobs", "image/gif", "mime_parameters"}),
    Family(rf"gemini-2\.5-flash{_RELEASE}", 1_048_576, 65_536, _GEMINI_2_5),
    Family(rf"gemini-2\.5-pro{_RELEASE}", 1_048_576, 65_536, _GEMINI_2_5 | {"zero_budget"}),
    Family(r"gemini-[\d.]+-(flash|pro)(-preview)?-tts(-preview)?", lacks={"thinking"}),
    Family(rf"gemini-3(\.1)?-pro{_RELEASE}", 1_048_576, 65_536, _GEMINI_3 | {"zero_budget"}, {"signs_text"}),
    Family(rf"gemini-3(\.[15])?-flash(-lite)?{_RELEASE}", 1_048_576, 65_536, _GEMINI_3, {"signs_text"}),
    Family(r"gemini-3\.[678]-flash", 1_048_576, 65_536, _GEMINI_3 | {"prefill"}, {"signs_text"}),
    Family(r"gemini-4-(argon|carbon|hydrogen|neon)", lacks={"unsigned_calls"}, habits={"signs_text"}),
    Family(r"gemini-(flash|flash-lite|pro)-latest", 1_048_576, 65_536, _GEMINI_3 | {"logprobs"}, {"signs_text"}),
    Family(r"text-embedding-004", 2_048, 768),
)
_UNKNOWN = Family("")
_LONGEST_NAME = 100
# A request in OpenAI's format whose model's name begins like this is meant for a compatible host.
_OTHER_MAKERS = re.compile(
    r"[^/]+/|claude|deepseek|gem(ini|ma)|glm|gpt-oss|grok|kimi|(meta-)?llama|[a-z]+[sx]tral|phi-?\d|qwen",
    re.IGNORECASE,
)


def family(model: str) -> Family:
    return _look_up(model) if len(model) <= _LONGEST_NAME else _UNKNOWN


@lru_cache(maxsize=256)
def _look_up(model: str) -> Family:
    name = re.sub(r"-\d{4}-\d\d-\d\d$", "", model)
    found = next((row for row in FAMILIES if re.fullmatch(row.pattern, name)), _UNKNOWN)
    return replace(found, habits=found.habits | {"not_openais"}) if _OTHER_MAKERS.match(name) else found
