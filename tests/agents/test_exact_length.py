import openai
import pytest

from tests.agents.schemas import record, string

WEATHER = {"type": "function", "function": {"name": "get_weather", "parameters": record(city=string())}}


@pytest.mark.parametrize("tokens", [1, 7, 2000])
def test_a_reply_has_exactly_the_tokens_asked_for(chat, tokens):
    reply = chat("Xin chào! 你好 🙂", sampling=f"tokens={tokens}")
    assert (reply.usage.completion_tokens, reply.choices[0].finish_reason) == (tokens, "stop")
    assert "\ufffd" not in reply.choices[0].message.content


def test_reasoning_counts_towards_the_length(claude):
    reply = claude.messages.create(
        model="some-model",
        max_tokens=4000,
        thinking={"type": "enabled", "budget_tokens": 1024},
        messages=[{"role": "user", "content": "Why is the sky blue?"}],
        extra_headers={"x-mock-sampling": "tokens=20"},
    )
    assert ([block.type for block in reply.content], reply.usage.output_tokens) == (["thinking", "text"], 20)


def test_tools_that_are_only_offered_go_unused(chat):
    reply = chat("What's the weather in Oslo?", tools=[WEATHER], sampling="tokens=30")
    assert (reply.usage.completion_tokens, reply.choices[0].message.tool_calls) == (30, None)


@pytest.mark.parametrize("settings", [{"schema": record(a=string())}, {"tools": [WEATHER], "tool_choice": "required"}])
def test_json_cannot_have_an_exact_length(chat, settings):
    with pytest.raises(openai.BadRequestError, match="exact number of tokens is plain text"):
        chat("Hello", sampling="tokens=30", **settings)
