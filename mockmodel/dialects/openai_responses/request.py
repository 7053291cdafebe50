"""A Responses request becomes a Conversation."""

from collections.abc import Iterator

from mockmodel.chat import ChatRequest, Conversation, Message, Output, Sampling, Tool
from mockmodel.dialects.base import Incoming, Response
from mockmodel.dialects.families import family
from mockmodel.dialects.frames import indented
from mockmodel.dialects.openai import thinking
from mockmodel.dialects.openai.errors import forced_custom_tool, invalid
from mockmodel.dialects.openai.parameters import MOST_INTEGER, Range, bound, parse, required, spell
from mockmodel.dialects.openai.request import SAMPLING_RANGES, Mode, schemaless_output, tool_mode
from mockmodel.dialects.openai.schemas import Function, NamedSchema
from mockmodel.dialects.openai_responses.body import Body, Chosen, Object, Reference, ToolGroup
from mockmodel.dialects.openai_responses.checks import check
from mockmodel.dialects.openai_responses.items import Transcript
from mockmodel.dialects.openai_responses.store import Stored, find_conversation, find_response
from mockmodel.dialects.shape import Path

_RANGES = {**SAMPLING_RANGES, "max_output_tokens": Range(16, MOST_INTEGER)}
_UNCHECKED_RANGES = {**SAMPLING_RANGES, "max_output_tokens": Range(1, MOST_INTEGER)}
_ITEMS_WITH_TOOLS = ("additional_tools", "tool_search_output")


class Request(ChatRequest, kw_only=True):
    body: Body
    history: tuple[Message, ...]  # the messages, less the instructions
    conversation_id: str | None
    namespaces: dict[str, str | None]  # by function name
    summarises: bool  # whether reasoning is shown


def read(incoming: Incoming) -> Request:
    body = parse(incoming.body, Body)
    bound(body, incoming.body, _RANGES if incoming.checks else _UNCHECKED_RANGES, incoming.checks)
    conversation_id = body.conversation.id if isinstance(body.conversation, Reference) else body.conversation
    history = Transcript(incoming, _earlier(incoming, body, conversation_id)).read(body.input)
    tools, namespaces = _tools(body, incoming.checks)
    mode, allowed = _tool_choice(body)
    if mode == "required" and not tools and any(tool["type"] == "custom" for tool in body.tools or ()):
        raise forced_custom_tool()
    effort = body.reasoning.effort if body.reasoning else None
    summarises = bool(body.reasoning and (body.reasoning.summary or body.reasoning.generate_summary))
    wants_logprobs = body.include and "message.output_text.logprobs" in body.include
    conversation = Conversation(
        (Message("system", body.instructions), *history) if body.instructions else history,
        tools,
        mode if tools else "auto",
        allowed,
        parallel_tools=body.parallel_tool_calls is not False,
        output=_output(body.text.format) if body.text and body.text.format else None,
        reasoning_budget=thinking.budget(effort or ("medium" if summarises else None)),
        top_logprobs=(body.top_logprobs or 0) if wants_logprobs else None,
        sampling=Sampling(
            temperature=1.0 if body.temperature is None else body.temperature,
            top_p=1.0 if body.top_p is None else body.top_p,
            frequency_penalty=body.frequency_penalty or 0.0,
            presence_penalty=body.presence_penalty or 0.0,
        ),
    )
    traits = family(body.model)
    if incoming.checks:
        check(incoming, body, conversation, traits)
    return Request(
        conversation=conversation,
        model=body.model,
        stream=bool(body.stream),
        max_tokens=body.max_output_tokens,
        # Fitted to recorded counts. OpenAI writes a tool more tersely than its JSON Schema.
        framing_tokens=1 + len(conversation.messages) - 8 * len(tools),
        context_window=traits.context_window if incoming.checks and body.truncation != "auto" else None,
        body=body,
        history=history,
        conversation_id=conversation_id,
        namespaces=namespaces,
        summarises=summarises,
    )


async def count_input_tokens(incoming: Incoming) -> Response:
    request = read(incoming)
    count = incoming.model.count_prompt(request.conversation) + request.framing_tokens
    return Response(indented({"object": "response.input_tokens", "input_tokens": count}))


def _earlier(incoming: Incoming, body: Body, conversation_id: str | None) -> Stored | None:
    if not body.previous_response_id:
        return None if conversation_id is None else find_conversation(incoming.store, conversation_id)
    stored = find_response(incoming.store, body.previous_response_id)
    if stored is None:
        message = f"Previous response with id '{body.previous_response_id}' not found."
        raise invalid(message, "previous_response_id", "previous_response_not_found")
    return stored


def _tools(body: Body, checks: bool) -> tuple[tuple[Tool, ...], dict[str, str | None]]:
    offers: list[tuple[Path, list[Object]]] = [(("tools",), body.tools)] if body.tools else []
    for index, item in enumerate(body.input) if isinstance(body.input, list) else ():
        if item.get("type") in _ITEMS_WITH_TOOLS:
            offers.append((("input", index, "tools"), parse(item, ToolGroup, ("input", index)).tools))
    tools: dict[str, Tool] = {}
    namespaces = {}
    for at, offered in offers:
        for function, namespace in _functions(offered, at, None, checks):
            tools[function.name] = function.tool()
            namespaces[function.name] = namespace
    return tuple(tools.values()), namespaces


def _functions(
    offered: list[Object], at: Path, namespace: str | None, checks: bool
) -> Iterator[tuple[Function, str | None]]:
    """Tools of any other kind are accepted and go unused."""
    for index, tool in enumerate(offered):
        kind = parse(tool, Chosen, (*at, index))
        if kind.type == "function":
            function = parse(tool, Function, (*at, index))
            if checks:
                function.check(spell((*at, index)))
            yield function, namespace
        elif kind.type == "namespace":
            yield from _functions(parse(tool, ToolGroup, (*at, index)).tools, (*at, index, "tools"), kind.name, checks)


def _tool_choice(body: Body) -> tuple[Mode, tuple[str, ...]]:
    choice = body.tool_choice
    if choice is None:
        return "auto", ()
    if isinstance(choice, str):
        return tool_mode(choice, "tool_choice"), ()
    if choice.type == "function":
        return "required", (required(choice.name, "tool_choice.name"),)
    if choice.type == "custom":
        raise forced_custom_tool()
    names = tuple(tool.name for tool in choice.tools if tool.type == "function" and tool.name)
    return tool_mode(choice.mode, "tool_choice.mode") if names else "none", names


def _output(wanted: Object) -> Output | None:
    kind = parse(wanted, Chosen, ("text", "format")).type
    if kind == "json_schema":
        return parse(wanted, NamedSchema, ("text", "format")).output()
    return schemaless_output(kind, "text.format.type")
