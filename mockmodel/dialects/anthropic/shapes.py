"""The shape of a request, and Anthropic's words for a misfit. A field typed Any is accepted and goes unused."""

from collections.abc import Collection
from typing import Any, TypeVar

from msgspec import Struct

from mockmodel.dialects.anthropic.errors import refusal
from mockmodel.dialects.shape import Misfit, Path, convert

Object = dict[str, Any]
ShapeT = TypeVar("ShapeT", bound=Struct)


class Turn(Struct):
    role: str
    content: str | list[Object]
    clear_at: Any = None
    output_config: Any = None


class Prompt(Struct, kw_only=True):
    """What token counting takes."""

    model: str
    messages: list[Object]
    system: str | list[Object] | None = None
    tools: list[Object] | None = None
    tool_choice: Object | None = None
    thinking: Object | None = None
    output_config: Object | None = None
    output_format: Object | None = None
    cache_control: Object | None = None
    billing_policy: Any = None
    compaction: Any = None
    context_management: Any = None
    mcp_servers: Any = None
    resumption: Any = None
    speed: Any = None


class Body(Prompt, kw_only=True):
    max_tokens: int
    stream: bool | None = None
    stop_sequences: list[str] | None = None
    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    metadata: Object | None = None
    service_tier: str | None = None
    thread: Object | None = None
    container: Any = None
    diagnostics: Any = None
    fallback_credit_token: Any = None
    fallbacks: Any = None
    inference_geo: Any = None
    server_timeout_minutes: Any = None


class Thread(Struct):
    type: str
    previous_message_id: str | None = None


class Metadata(Struct):
    user_id: str | None = None


class Thinking(Struct):
    type: str
    budget_tokens: int | None = None
    display: str | None = None
    block_binding: Any = None


class ToolChoice(Struct):
    type: str
    name: str | None = None
    disable_parallel_tool_use: bool | None = None


class OutputConfig(Struct):
    effort: str | None = None
    format: Object | None = None
    task_budget: Any = None


class OutputFormat(Struct):
    type: str
    schema: Object


class CacheControl(Struct):
    type: str
    ttl: str | None = None
    scope: Any = None


class CustomTool(Struct):
    name: str
    input_schema: Object
    description: str | None = None
    strict: bool | None = None
    type: Any = None
    allowed_callers: Any = None
    cache_control: Any = None
    defer_loading: Any = None
    eager_input_streaming: Any = None
    input_examples: Any = None


class Block(Struct, kw_only=True):
    type: str
    cache_control: Any = None


class TextBlock(Block):
    text: str
    citations: Any = None


class MediaBlock(Block):
    source: Object
    citations: Object | None = None
    context: Any = None
    title: Any = None
    transformations: Any = None


class Source(Struct):
    type: str
    media_type: str | None = None
    data: str | None = None
    url: str | None = None
    file_id: str | None = None
    content: Any = None


class ThinkingBlock(Block):
    thinking: str
    signature: str


class ToolUseBlock(Block):
    id: str
    name: str
    input: Object
    caller: Any = None
    toolset_name: Any = None


class ToolResultBlock(Block):
    tool_use_id: str
    content: str | list[Object] | None = None
    is_error: bool | None = None
    status: Any = None
    toolset_name: Any = None


_TYPE_NAMES = {
    "str": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
    "array": "list",
    "object": "dictionary",
}
_FIELDS: dict[type, frozenset[str]] = {}


def fit(value: Object, shape: type[ShapeT], at: Path, checks: bool) -> ShapeT:
    try:
        fitted = convert(value, shape, at)
    except Misfit as misfit:
        raise refusal(_complaint(misfit), misfit.path) from None
    known = _FIELDS.get(shape) or _FIELDS.setdefault(shape, frozenset(shape.__struct_fields__))
    if checks and not known.issuperset(value):
        # An SDK's dump of a reply has null in fields that only replies have.
        for name in (name for name, extra in value.items() if name not in known and extra is not None):
            raise refusal("Extra inputs are not permitted", (*at, name))
    return fitted


def require(value: object, at: Path) -> None:
    if value is None:
        raise refusal("Field required", at)


def one_of(value: str | None, choices: Collection[str], at: Path) -> None:
    if value is not None and value not in choices:
        raise refusal("Input should be " + " or ".join(map(repr, choices)), at)


def unknown_tag(tag: object, tags: Collection[str], at: Path) -> Exception:
    expected = ", ".join(map(repr, tags))
    return refusal(f"Input tag '{tag}' found using 'type' does not match any of the expected tags: {expected}", at)


def _complaint(misfit: Misfit) -> str:
    if misfit.kind == "missing":
        return "Field required"
    if not misfit.expected:
        return "Input is out of range"
    return f"Input should be a valid {_TYPE_NAMES['array' if 'array' in misfit.expected else misfit.expected[0]]}"
