"""An Interactions request, as a Conversation."""

import re

from mockmodel.chat import ChatRequest, Conversation, Message, Output, Tool
from mockmodel.dialects.base import Incoming
from mockmodel.dialects.families import family
from mockmodel.dialects.frames import compact
from mockmodel.dialects.gemini import settings
from mockmodel.dialects.gemini.errors import not_imitated, refusal
from mockmodel.dialects.gemini.request import framing_tokens
from mockmodel.dialects.gemini.tools import FUNCTION_NAME, ToolChoice
from mockmodel.dialects.gemini_interactions import shapes, store
from mockmodel.dialects.gemini_interactions.shapes import Object, fit, fit_exactly, one_of, unsupported
from mockmodel.dialects.gemini_interactions.steps import History

_LEGACY_CLIENT = re.compile(r"google-genai-sdk/1\.[\d.]{1,9} gl-(python|node)")
_CONFIG = ("generation_config",)
_NO_CONFIG = shapes.GenerationConfig()
_MODES: dict[str, ToolChoice] = {"auto": "auto", "validated": "auto", "any": "required", "none": "none"}
_LEVELS = ("minimal", "low", "medium", "high", "xhigh")
_GOOGLE_TOOLS = (
    "code_execution",
    "computer_use",
    "file_search",
    "google_maps",
    "google_search",
    "mcp_server",
    "retrieval",
    "tool_search",
    "url_context",
)
_MEDIA_FORMATS = ("image", "audio", "video")


class InteractionRequest(ChatRequest, kw_only=True):
    body: shapes.Body
    history: tuple[Message, ...]
    shows_thoughts: bool


def read(incoming: Incoming) -> InteractionRequest:
    checks = incoming.checks
    for name, what in (("agent", "Google's agents"), ("continuation_token", "continuation tokens")):
        if incoming.body.get(name):
            raise not_imitated(what)
    body = fit_exactly(incoming.body, shapes.Body, (), checks)
    config = _NO_CONFIG
    if body.generation_config:
        config = fit_exactly(body.generation_config, shapes.GenerationConfig, _CONFIG, checks)
    if checks:
        _check_client(incoming.headers)
        _check(body, config)
    history = _earlier(incoming, body.previous_interaction_id)
    messages = history.read(body.input)
    tools = _tools((body.tools or []) + history.added_tools, checks)
    choice, allowed = _choice(config, tools, checks)
    summarises = config.thinking_summaries == "auto"
    thinks = summarises or config.thinking_level not in (None, "minimal")
    sampling = {
        name: value for name in ("temperature", "top_p", "seed") if (value := getattr(config, name)) is not None
    }
    conversation = Conversation(
        (Message("system", body.system_instruction), *messages) if body.system_instruction else messages,
        tools,
        choice,
        allowed,
        output=_output(body, checks),
        reasoning_budget=settings.DYNAMIC_BUDGET if thinks else 0,
        sampling=settings.sampling_of(sampling),
    )
    return InteractionRequest(
        conversation=conversation,
        model=body.model,
        stream=bool(body.stream),
        max_tokens=max(config.max_output_tokens or 0, 0) or None,
        stop=tuple(filter(None, config.stop_sequences or ())),
        framing_tokens=framing_tokens(incoming, conversation),
        context_window=family(body.model.removeprefix("models/")).context_window,
        body=body,
        history=messages,
        shows_thoughts=summarises,
    )


def _check_client(headers: dict[str, str]) -> None:
    """An older SDK would look for `outputs`, and find nothing in an answer made of steps."""
    if _LEGACY_CLIENT.search(headers.get("x-goog-api-client", "")) and "api-revision" not in headers:
        raise refusal("The legacy Interactions API schema is no longer supported. Please upgrade your client SDK.")


def _check(body: shapes.Body, config: shapes.GenerationConfig) -> None:
    if not body.input or not body.model:
        raise refusal(f"Missing required field '{'input' if body.model else 'model'}'.")
    if body.background and body.store is False:
        raise refusal("'store' must be true when 'background' is true.")
    if config is _NO_CONFIG:
        return
    one_of(config.thinking_level, _LEVELS, (*_CONFIG, "thinking_level"))
    one_of(config.thinking_summaries, ("auto", "none"), (*_CONFIG, "thinking_summaries"))
    for name, lowest, highest in (("temperature", 0, 2), ("top_p", 0, 1), ("max_output_tokens", 1, 2**31)):
        if (value := getattr(config, name)) is not None and not lowest <= value <= highest:
            raise unsupported(value, (*_CONFIG, name))


def _earlier(incoming: Incoming, interaction_id: str | None) -> History:
    if not interaction_id:
        return History((), incoming.checks)
    stored = store.find(incoming.store, interaction_id)
    history = History(stored.history, incoming.checks)
    history.add_steps(stored.interaction["steps"])
    return history


def _tools(given: list[Object], checks: bool) -> tuple[Tool, ...]:
    """The declared functions. Google's own tools are accepted and never called."""
    tools = []
    for index, raw in enumerate(given):
        at = ("tools", index)
        kind = fit(raw, shapes.Typed, at).type
        if kind != "function":
            one_of(kind if checks else None, _GOOGLE_TOOLS, (*at, "type"))
            continue
        function = fit_exactly(raw, shapes.Function, at, checks)
        if checks and not FUNCTION_NAME.fullmatch(function.name):
            raise unsupported(function.name, (*at, "name"))
        schema = (compact(function.parameters).decode(),) if function.parameters else ()
        tools.append(Tool(function.name, function.description or "", *schema))
    return tuple(tools)


def _choice(
    config: shapes.GenerationConfig, tools: tuple[Tool, ...], checks: bool
) -> tuple[ToolChoice, tuple[str, ...]]:
    at = (*_CONFIG, "tool_choice")
    if config.tool_choice is None:
        return "auto", ()
    if isinstance(config.tool_choice, str):
        wanted = shapes.AllowedTools(config.tool_choice)
    else:
        wanted = fit_exactly(config.tool_choice, shapes.ToolChoice, at, checks).allowed_tools or shapes.AllowedTools()
    one_of(wanted.mode, _MODES, at)
    declared = {tool.name for tool in tools}
    for name in wanted.tools or ():
        if checks and name not in declared and name not in _GOOGLE_TOOLS:
            raise unsupported(name, (*at, "allowed_tools", "tools"))
    allowed = tuple([name for name in wanted.tools or () if name in declared])
    if not tools or (wanted.tools and not allowed):
        return "none", ()
    return _MODES[wanted.mode or "auto"], allowed


def _output(body: shapes.Body, checks: bool) -> Output | None:
    given = body.response_format or []
    formats = given if isinstance(given, list) else [given]
    kinds = [str(wanted.get("type")) for wanted in formats] + (body.response_modalities or [])
    settings.refuse_media_output([kind.upper() for kind in kinds])
    mime_type, schema = body.response_mime_type, None
    for wanted in formats:
        if wanted.get("type") == "text":
            text = fit_exactly(wanted, shapes.TextFormat, ("response_format",), checks)
            mime_type, schema = text.mime_type or mime_type, text.schema
        elif wanted.get("type") not in _MEDIA_FORMATS:
            schema = wanted  # the older form: a bare JSON Schema
    if schema is None:
        return Output() if mime_type == "application/json" else None
    return Output(compact(schema).decode(), unquoted=mime_type == "text/x.enum")
