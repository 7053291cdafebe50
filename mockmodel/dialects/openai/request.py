"""A chat completions request becomes a Conversation."""

from typing import Literal

from mockmodel.chat import ChatRequest, Conversation, Message, Output, Role, Sampling, Tool, ToolCall
from mockmodel.dialects.base import Incoming
from mockmodel.dialects.families import family
from mockmodel.dialects.openai import azure, media, thinking
from mockmodel.dialects.openai.body import Body, Call, ContentPart, Named, ResponseFormat, Turn
from mockmodel.dialects.openai.checks import check
from mockmodel.dialects.openai.errors import forced_custom_tool, not_imitated
from mockmodel.dialects.openai.parameters import MOST_INTEGER, Range, bound, not_one_of, parse, required

Mode = Literal["auto", "none", "required"]

_MODES: dict[str, Mode] = {"none": "none", "auto": "auto", "required": "required"}
SAMPLING_RANGES = {
    "temperature": Range(0.0, 2.0),
    "top_p": Range(0.0, 1.0),
    "frequency_penalty": Range(-2.0, 2.0),
    "presence_penalty": Range(-2.0, 2.0),
    "top_logprobs": Range(0, 20),
}
_RANGES = {
    **SAMPLING_RANGES,
    "max_tokens": Range(1, MOST_INTEGER),
    "max_completion_tokens": Range(1, MOST_INTEGER),
    "n": Range(1, 128),
    "seed": Range(-MOST_INTEGER - 1, MOST_INTEGER),
    "top_k": Range(-1, MOST_INTEGER),
    "repetition_penalty": Range(0.1, 10.0),
}
_ROLES: dict[str, Role] = {
    "system": "system",
    "assistant": "assistant",
    "user": "user",
    "function": "tool",
    "tool": "tool",
    "developer": "system",
}


class Request(ChatRequest, kw_only=True):
    body: Body
    call_ending: str  # the finish reason after tool calls


def read(incoming: Incoming) -> Request:
    given = azure.body_with_model(incoming)
    body = parse(given, Body)
    traits = family(body.model)
    bound(body, given, _RANGES, incoming.checks)
    tools = _tools(body)
    mode, allowed, named = _tool_choice(body)
    if mode == "required" and not tools and any(tool.custom for tool in body.tools or ()):
        raise forced_custom_tool()
    conversation = Conversation(
        _messages(body.messages),
        tools,
        mode if tools else "auto",
        allowed,
        parallel_tools=body.parallel_tool_calls is not False and not body.functions,
        output=_output(body.response_format) if body.response_format else None,
        reasoning_budget=thinking.budget(body.reasoning_effort),
        top_logprobs=(body.top_logprobs or 0) if body.logprobs else None,
        sampling=_sampling(body),
    )
    if incoming.checks:
        check(incoming, body, conversation, traits)
    if body.modalities and "audio" in body.modalities:
        raise not_imitated("audio output", "modalities")
    call_ending = "function_call" if body.functions else "tool_calls"
    return Request(
        conversation=conversation,
        model=body.model,
        stream=bool(body.stream),
        max_tokens=body.max_completion_tokens or body.max_tokens,
        stop=tuple(filter(None, [body.stop] if isinstance(body.stop, str) else body.stop)) if body.stop else (),
        choices=body.n or 1,
        framing_tokens=2 + len(conversation.messages),  # fitted to recorded counts
        context_window=traits.context_window if incoming.checks else None,
        body=body,
        call_ending="stop" if named and "named_call_stops" in traits.habits else call_ending,
    )


def _messages(turns: list[Turn]) -> tuple[Message, ...]:
    messages = []
    tool_names: dict[str | None, str] = {}
    for index, turn in enumerate(turns):
        role = _ROLES.get(turn.role)
        if role is None:
            raise not_one_of(turn.role, _ROLES, f"messages[{index}].role")
        content = turn.content
        text, media_tokens = _content(content, index) if isinstance(content, list) else (content or "", 0)
        calls: tuple[ToolCall, ...] = ()
        if turn.tool_calls:
            calls = tuple(_call(call, f"messages[{index}].tool_calls[{n}]") for n, call in enumerate(turn.tool_calls))
            tool_names.update((sent.id, call.name) for sent, call in zip(turn.tool_calls, calls, strict=True))
        elif turn.function_call:
            calls = (ToolCall(turn.function_call.name, turn.function_call.arguments),)
        tool_name = tool_names.get(turn.tool_call_id, turn.name or "") if role == "tool" else ""
        messages.append(Message(role, text or turn.refusal or "", calls, tool_name, "", media_tokens))
    return tuple(messages)


def _content(parts: list[ContentPart], index: int) -> tuple[str, int]:
    texts = []
    media_tokens = 0
    for position, part in enumerate(parts):
        if part.type in ("text", "refusal"):
            texts.append(required(getattr(part, part.type), f"messages[{index}].content[{position}].{part.type}"))
        elif part.type == "image_url":
            media_tokens += media.image_tokens(part.image_url.detail if part.image_url else None)
        else:
            media_tokens += media.AUDIO_TOKENS if part.type == "input_audio" else media.FILE_TOKENS
    return "\n".join(texts), media_tokens


def _call(call: Call, param: str) -> ToolCall:
    if call.custom:
        return ToolCall(call.custom.name, call.custom.input)
    called = required(call.function, f"{param}.function")
    return ToolCall(called.name, called.arguments)


def _tools(body: Body) -> tuple[Tool, ...]:
    if not body.tools:
        return tuple([function.tool() for function in body.functions]) if body.functions else ()
    return tuple(
        required(tool.function, f"tools[{index}].function").tool()
        for index, tool in enumerate(body.tools)
        if tool.type == "function"
    )


def _tool_choice(body: Body) -> tuple[Mode, tuple[str, ...], bool]:
    """The mode, the tools that it is narrowed to, and whether one function was named."""
    choice = body.tool_choice or body.function_call
    if choice is None:
        return "auto", (), False
    if isinstance(choice, str):
        return tool_mode(choice, "tool_choice"), (), False
    if isinstance(choice, Named):
        return "required", (choice.name,), True
    if choice.type == "function":
        return "required", (required(choice.function, "tool_choice.function").name,), True
    if choice.type == "custom":
        raise forced_custom_tool()
    if choice.type != "allowed_tools":
        raise not_one_of(choice.type, ("function", "allowed_tools", "custom"), "tool_choice.type")
    allowed = required(choice.allowed_tools, "tool_choice.allowed_tools")
    names = tuple(tool.function.name for tool in allowed.tools if tool.function)
    return tool_mode(allowed.mode, "tool_choice.allowed_tools.mode") if names else "none", names, False


def tool_mode(name: str, param: str) -> Mode:
    if name not in _MODES:
        raise not_one_of(name, _MODES, param)
    return _MODES[name]


def _output(wanted: ResponseFormat) -> Output | None:
    if wanted.type == "json_schema":
        return required(wanted.json_schema, "response_format.json_schema").output()
    return schemaless_output(wanted.type, "response_format.type")


def schemaless_output(kind: str, param: str) -> Output | None:
    if kind not in ("json_object", "text"):
        raise not_one_of(kind, ("json_object", "json_schema", "text"), param)
    return Output() if kind == "json_object" else None


def _sampling(body: Body) -> Sampling:
    return Sampling(
        1.0 if body.temperature is None else body.temperature,
        max(body.top_k, 0) if body.top_k else 0,
        1.0 if body.top_p is None else body.top_p,
        body.seed,
        body.repetition_penalty or 1.0,
        body.frequency_penalty or 0.0,
        body.presence_penalty or 0.0,
    )
