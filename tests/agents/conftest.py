import json

import anthropic
import openai
import pytest
from google import genai

from tests.agents.tools import calls_in


@pytest.fixture(scope="session")
def client(server):
    with openai.OpenAI(base_url=f"{server.url}/scope/agents/v1", api_key="mock", max_retries=0) as client:
        yield client


@pytest.fixture(scope="session")
def claude(server):
    with anthropic.Anthropic(base_url=f"{server.url}/scope/agents", api_key="mock", max_retries=0) as client:
        yield client


@pytest.fixture(scope="session")
def gemini(server):
    with genai.Client(api_key="mock", http_options={"base_url": f"{server.url}/scope/agents"}) as client:
        yield client


@pytest.fixture
def chat(client):
    """Sends a prompt, or a list of messages. OpenAI's rules for schemas are off, so any schema gets through."""

    def send(messages, schema=None, sampling=None, **settings):
        if schema is not None:
            settings["response_format"] = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
        return client.chat.completions.create(
            model="some-model",
            messages=[{"role": "user", "content": messages}] if isinstance(messages, str) else messages,
            extra_headers={"x-mock-checks": "off"} | ({"x-mock-sampling": sampling} if sampling else {}),
            **settings,
        )

    return send


@pytest.fixture
def instance(chat):
    """The value that the mock gives for a schema."""

    def ask(schema, prompt="Please give me one.", **settings):
        choice = chat(prompt, schema, **settings).choices[0]
        assert choice.finish_reason == "stop"
        return json.loads(choice.message.content)

    return ask


@pytest.fixture
def run(chat):
    """An agent's loop. Gives the calls of each round, and the text at the end. A tool without a result ends it."""

    def loop(prompt, tools, results, messages=None, **settings):
        messages = [] if messages is None else messages
        messages.append({"role": "user", "content": prompt})
        rounds = []
        for _ in range(12):
            reply = chat(messages, tools=tools, **settings)
            message = reply.choices[0].message
            messages.append(message.to_dict())
            if not message.tool_calls:
                return rounds, message.content
            rounds.append(calls_in(reply))
            for call in message.tool_calls:
                result = results.get(call.function.name, "Done.")
                result = result.pop(0) if isinstance(result, list) else result
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result or "Accepted."})
                if result is None:
                    return rounds, None
        pytest.fail(f"The loop did not end: {rounds}")

    return loop
