"""OpenAI Chat Completions, and the hosts that copy it."""

import re
from typing import Any, assert_never

from msgspec import Struct, convert

from harness.providers.base import Assistant, Endpoint, FinishReason, Json, Message, ToolResults, Turn, Usage, User
from harness.providers.openai_chunks import ChunkMerger
from harness.providers.provider import Answer, Provider, present, renamed, tool_call
from harness.providers.schemas import is_strict

_PARAMS = {
    name: name
    for name in (
        *("max_tokens", "temperature", "top_p", "stop", "seed", "frequency_penalty", "presence_penalty"),
        *("reasoning_effort", "tool_choice", "parallel_tool_calls"),
    )
}
_FINISH: dict[str, FinishReason] = {
    "stop": "stop",
    "length": "length",
    "model_length": "length",
    "content_filter": "content_filter",
    "tool_calls": "tool_calls",
    "function_call": "tool_calls",
}
_OPENAI_MODEL = re.compile(r"gpt-(?!oss)|chatgpt|o\d")
# What compatible hosts want back with a tool call, so that the model can go on thinking.
_THOUGHTS = ("reasoning_content", "reasoning_details", "extra_content")


def path(endpoint: Endpoint, turn: Turn) -> str:
    return "/chat/completions"


def build(endpoint: Endpoint, turn: Turn) -> Json:
    messages = [{"role": "system", "content": turn.system}] if turn.system else []
    messages += [item for message in turn.messages for item in _messages(message)]
    body = {"model": endpoint.model, "messages": messages, **renamed(turn.params.given(), _PARAMS)}
    # OpenAI's reasoning models refuse the old name, and many compatible hosts do not know the new one.
    if "max_tokens" in body and (_OPENAI_MODEL.match(endpoint.model) or endpoint.on_azure):
        body["max_completion_tokens"] = body.pop("max_tokens")
    if turn.params.named_tool:
        body["tool_choice"] = {"type": "function", "function": {"name": turn.params.named_tool}}
    if turn.tools:
        functions = (
            present(name=tool.name, description=tool.description, parameters=tool.schema) for tool in turn.tools
        )
        body["tools"] = [{"type": "function", "function": function} for function in functions]
    if turn.schema is not None:
        schema = {"name": "reply", "schema": turn.schema, "strict": is_strict(turn.schema)}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    if turn.stream:
        body |= {"stream": True, "stream_options": {"include_usage": True}}
    return body


def _messages(message: Message) -> list[Json]:
    match message:
        case User(text, ()):
            return [{"role": "user", "content": text}]
        case User(text, images):
            parts: list[Json] = [{"type": "image_url", "image_url": {"url": image.address}} for image in images]
            return [{"role": "user", "content": [*parts, {"type": "text", "text": text}] if text else parts}]
        case Assistant(text, native):
            return list(native) or [{"role": "assistant", "content": text}]
        case ToolResults(results):
            return [{"role": "tool", "tool_call_id": result.call.id, "content": result.text} for result in results]
        case _:
            assert_never(message)


class _Function(Struct):
    name: str = ""
    arguments: str | Json | None = None


class _Call(Struct):
    id: str | None = None
    function: _Function | None = None


class _Part(Struct):
    """Mistral sends content as a list, with its thinking inside."""

    text: str = ""
    thinking: "list[_Part]" = []


class _Message(Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[_Call] | None = None
    function_call: _Function | None = None
    audio: Json | None = None


class _Choice(Struct):
    message: _Message
    finish_reason: str | None = None
    error: Any = None


class _Details(Struct):
    reasoning_tokens: int | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    completion_tokens_details: _Details | None = None


class _Completion(Struct):
    choices: list[_Choice]
    model: str | None = None
    usage: _Usage | None = None


def read(response: Json) -> Answer:
    completion = convert(response, _Completion)
    if not completion.choices:
        raise ValueError("`choices` is empty")
    choice = completion.choices[0]
    message = choice.message
    parts = message.content if isinstance(message.content, list) else [_Part(message.content or "")]
    text = "".join([part.text for part in parts])
    thoughts = "".join([thought.text for part in parts for thought in part.thinking])
    calls = message.tool_calls or [_Call(function=message.function_call)]
    tool_calls = tuple(tool_call(c.function.name, c.function.arguments, c.id) for c in calls if c.function)
    # An audio model streams no finish reason. It ends with the usage, or with the time at which the audio expires.
    audio_ended = "audio" in (completion.model or "") and (completion.usage or "expires_at" in (message.audio or ()))
    reason = choice.finish_reason or ("stop" if audio_ended else None)
    return Answer(
        text=text,
        reasoning=message.reasoning or message.reasoning_content or thoughts,
        refusal=message.refusal or "",
        tool_calls=tool_calls,
        finish_reason=_FINISH.get(reason, "other") if reason else None,
        raw_finish_reason=choice.finish_reason and f"finish_reason: {choice.finish_reason}",
        usage=_usage(completion.usage or _Usage()),
        native=_native(response["choices"][0]["message"], text),
        error=choice.error,
    )


def _usage(usage: _Usage) -> Usage:
    prompt, completion = usage.prompt_tokens, usage.completion_tokens
    reasoning = usage.completion_tokens_details and usage.completion_tokens_details.reasoning_tokens
    # Some hosts count reasoning in the total only.
    if prompt is not None and completion is not None and prompt + completion + (reasoning or 0) == usage.total_tokens:
        completion = usage.total_tokens - prompt
    return Usage(prompt, completion, usage.total_tokens)


def _native(message: Json, text: str) -> tuple[Json, ...]:
    calls = [
        {
            **{key: call[key] for key in ("id", "extra_content") if key in call},
            "type": "function",
            "function": {**call["function"], "arguments": call["function"].get("arguments") or "{}"},
        }
        for call in message.get("tool_calls") or ()
        if call.get("function")
    ]
    thoughts = {key: message[key] for key in _THOUGHTS if message.get(key) is not None}
    return ({"role": "assistant", "content": text or None, "tool_calls": calls, **thoughts},) if calls else ()


PROVIDER = Provider(
    vendor="openai",
    key_variables=("OPENAI_API_KEY",),
    mock_path="/v1",
    mock_model="gpt-mock",
    params=frozenset(_PARAMS),
    paths={
        "text": ("choices[*].message.content",),
        "finish_reason": ("choices[*].finish_reason",),
        "usage.prompt_tokens": ("usage.prompt_tokens",),
        "usage.completion_tokens": ("usage.completion_tokens",),
        "usage.total_tokens": ("usage.total_tokens",),
        "tool_calls": ("choices[*].message.tool_calls",),
        "error.message": ("error.message",),
    },
    path=path,
    build=build,
    read=read,
    merger=ChunkMerger,
)
