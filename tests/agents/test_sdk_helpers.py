"""The SDKs' pydantic helpers and tool runners."""

import datetime
import enum
import ipaddress
import json
import uuid
from decimal import Decimal
from typing import Annotated, Literal

import anthropic
import openai
import pydantic
import pytest
from pydantic import BaseModel, Field


class Size(enum.Enum):
    SMALL = "small"
    LARGE = "large"


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int = Field(ge=7, le=9)


class Dog(BaseModel):
    kind: Literal["dog"]
    size: Size


class Owner(BaseModel):
    name: str = Field(min_length=15, max_length=20)
    licence: str = Field(pattern=r"^[A-Z]{2}-\d{4}$")
    born: datetime.date
    seen: datetime.datetime
    id: uuid.UUID
    weight: float = Field(ge=100.5, le=101)
    nickname: str | None
    pets: list[Cat | Dog] = Field(min_length=3)


class Outline(BaseModel):
    title: str
    sections: list["Outline"]


class EveryType(BaseModel):
    time: datetime.time
    duration: datetime.timedelta
    moment: pydantic.AwareDatetime
    site: pydantic.HttpUrl
    first: pydantic.UUID1
    fourth: pydantic.UUID4
    address: ipaddress.IPv4Address
    newer_address: ipaddress.IPv6Address
    network: ipaddress.IPv4Network
    any_address: pydantic.IPvAnyAddress
    price: Decimal = Field(max_digits=5, decimal_places=2)
    encoded: pydantic.Base64Str
    embedded: pydantic.Json
    pair: tuple[int, str]
    tags: set[str] = Field(min_length=3)
    scores: dict[Size, float]
    pet: Annotated[Cat | Dog, Field(discriminator="kind")]


PROMPT = "Describe one for me."
MESSAGES = [{"role": "user", "content": PROMPT}]


@pytest.mark.parametrize("output", [Owner, Outline])
def test_openai_parses(client, output):
    reply = client.chat.completions.parse(model="gpt-5", messages=MESSAGES, response_format=output)
    assert isinstance(reply.choices[0].message.parsed, output)
    with client.chat.completions.stream(model="gpt-5", messages=MESSAGES, response_format=output) as stream:
        assert stream.get_final_completion().choices[0].message.parsed == reply.choices[0].message.parsed


@pytest.mark.parametrize("output", [Owner, Outline])
def test_openai_responses_parses(client, output):
    parsed = client.responses.parse(model="gpt-5", input=PROMPT, text_format=output).output_parsed
    assert isinstance(parsed, output)
    with client.responses.stream(model="gpt-5", input=PROMPT, text_format=output) as stream:
        assert stream.get_final_response().output_parsed == parsed


def test_openai_parses_tool_arguments(client):
    settings = {"model": "gpt-5", "tools": [openai.pydantic_function_tool(Owner)], "tool_choice": "required"}
    [call] = client.chat.completions.parse(messages=MESSAGES, **settings).choices[0].message.tool_calls
    assert isinstance(call.function.parsed_arguments, Owner)
    assert isinstance(client.responses.parse(input=PROMPT, **settings).output[-1].parsed_arguments, Owner)


def test_anthropic_parses_although_its_sdk_moves_the_bounds_into_descriptions(claude):
    settings = {"model": "some-model", "max_tokens": 500, "messages": MESSAGES, "output_format": Owner}
    parsed = claude.messages.parse(**settings).parsed_output
    assert isinstance(parsed, Owner)
    with claude.messages.stream(**settings) as stream:
        assert stream.get_final_message().parsed_output == parsed


@pytest.mark.parametrize(("output", "kind"), [(Owner, Owner), (list[Dog], list), (Size, Size)])
def test_gemini_parses_its_own_form_of_schema(gemini, output, kind):
    config = {"response_mime_type": "text/x.enum" if kind is Size else "application/json", "response_schema": output}
    assert isinstance(gemini.models.generate_content(model="some-model", contents=PROMPT, config=config).parsed, kind)


@pytest.mark.parametrize("output", [Owner, Outline, EveryType])
def test_gemini_takes_json_schema(gemini, output):
    schema = output.model_json_schema()
    config = {"response_mime_type": "application/json", "response_json_schema": schema}
    output.model_validate_json(gemini.models.generate_content(model="some-model", contents=PROMPT, config=config).text)
    response_format = {"type": "text", "mime_type": "application/json", "schema": schema}
    interaction = gemini.interactions.create(model="some-model", input=PROMPT, response_format=response_format)
    output.model_validate_json(interaction.output_text)


@pytest.fixture
def toolbox():
    """Two functions, and the calls that they got."""
    calls = []

    def get_weather(city: str) -> str:
        """Get the weather for a city."""
        calls.append(city)
        return "Sunny"

    def multiply(a: int, b: int) -> str:
        """Multiply two numbers."""
        calls.append(a * b)
        return str(a * b)

    return [get_weather, multiply], calls


TASK = "What's the weather in Oslo and Rome? And what is 6 times 7?"


@pytest.mark.parametrize("stream", [False, True])
def test_anthropic_runs_tools(claude, toolbox, stream):
    functions, calls = toolbox
    runner = claude.beta.messages.tool_runner(
        model="some-model",
        max_tokens=2000,
        thinking={"type": "enabled", "budget_tokens": 1024},
        tools=[anthropic.beta_tool(function) for function in functions],
        messages=[{"role": "user", "content": TASK}],
        stream=stream,
    )
    assert runner.until_done().stop_reason == "end_turn"
    assert calls == ["Oslo", "Rome", 42]


@pytest.mark.parametrize("stream", [False, True])
def test_gemini_runs_tools(gemini, toolbox, stream):
    functions, calls = toolbox
    session = gemini.chats.create(model="some-model", config={"tools": functions})
    replies = list(session.send_message_stream(TASK)) if stream else [session.send_message(TASK)]
    assert replies[-1].function_calls is None
    assert calls == ["Oslo", "Rome", 42]


WEATHER = {"type": "function", "name": "get_weather", "parameters": {"type": "object", "properties": {"city": {}}}}


def test_responses_carry_a_loop_by_id(client):
    first = client.responses.create(model="some-model", input="Weather in Oslo?", tools=[WEATHER])
    [call] = first.output
    assert json.loads(call.arguments) == {"city": "Oslo"}
    result = {"type": "function_call_output", "call_id": call.call_id, "output": "Sunny"}
    assert client.responses.create(
        model="some-model", previous_response_id=first.id, input=[result], tools=[WEATHER]
    ).output_text


def test_interactions_carry_a_loop_by_id(gemini):
    first = gemini.interactions.create(model="some-model", input="Weather in Oslo?", tools=[WEATHER])
    [call] = [step for step in first.steps if step.type == "function_call"]
    assert call.arguments == {"city": "Oslo"}
    result = {"type": "function_result", "call_id": call.id, "name": call.name, "result": "Sunny"}
    assert gemini.interactions.create(
        model="some-model", previous_interaction_id=first.id, input=[result], tools=[WEATHER]
    ).output_text
