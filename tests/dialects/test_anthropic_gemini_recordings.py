"""Real requests to Anthropic and Gemini, replayed: the mock's answers must look like the recorded ones."""

import json
import re
from pathlib import Path

import httpx
import pytest
from anthropic.types import Message, RawMessageStreamEvent
from google.genai.types import GenerateContentResponse
from pydantic import TypeAdapter

from tests.support import fidelity
from tests.support.recordings import recordings

DOCS = Path(__file__).parents[2] / "docs" / "differences.md"
APIS = ["anthropic", "gemini"]

# Recorded refusals that are not reproduced: their message, and the words that the docs use for them.
KNOWN_DIFFERENCES = {
    r"credit balance|API key not valid": "any key",
    r"Thinking may not be enabled": "adaptive thinking with a forced tool",
    r"Input tag 'file'": "source of type `file`",
    r"Unsupported file uri": "external `fileUri`",
    r"Cannot fetch content|Request contains an invalid argument": "cannot be fetched",
}


@pytest.fixture(scope="module")
def client(server):
    with httpx.Client(base_url=f"{server.url}/scope/other-recordings", timeout=60, trust_env=False) as client:
        yield client


@pytest.fixture(scope="module", params=APIS)
def replayed(request, client):
    exchanges = fidelity.replayable(request.param) + fidelity.replayable(f"{request.param}-count")
    return [(exchange, fidelity.replay(client, "", exchange)) for exchange in exchanges]


def event_names(body):
    names = []
    for event in fidelity.documents(body):
        inner = event.get("content_block") or event.get("delta") or {}
        if "type" in event:
            names.append(f"{event['type']} {inner.get('type', '')}")
        for candidate in event.get("candidates", ()):
            for part in candidate["content"].get("parts", ()):
                names.append("call" if "functionCall" in part else "thought" if "thought" in part else "text")
            names += ["finish"] * ("finishReason" in candidate)
    return names


def prompt_tokens(body):
    first, *_, last = fidelity.documents(body) * 2
    if "usageMetadata" in last:
        return last["usageMetadata"].get("promptTokenCount")
    usage = first.get("message", first).get("usage", first)
    return sum(count or 0 for name, count in usage.items() if re.search("input_tokens|totalTokens", name))


def test_what_the_provider_accepted_is_accepted(replayed):
    assert len(replayed) > 200
    assert {exchange["id"]: answer.text for exchange, answer in replayed if answer.status_code != 200} == {}


@pytest.mark.parametrize("path", ["count", "message|generate"])
def test_answers_have_every_field_that_real_ones_always_have(replayed, path):
    pairs = [(exchange, answer) for exchange, answer in replayed if ("count" in exchange["api"]) == (path == "count")]
    expected = fidelity.always_present(exchange["body"] for exchange, _ in pairs)
    assert set().union(*(fidelity.missing_fields(expected, answer.text) for _, answer in pairs)) == set()


def test_events_come_in_an_order_that_real_streams_have(replayed):
    streams = [(exchange["body"], answer.text) for exchange, answer in replayed if exchange["stream"]]
    real = set().union(*(fidelity.transitions(event_names(body)) for body, _ in streams))
    ours = set().union(*(fidelity.transitions(event_names(body)) for _, body in streams))
    assert ours - real == set()


def test_answers_fit_the_sdks_types(replayed):
    types = {
        ("anthropic", False): TypeAdapter(Message),
        ("anthropic", True): TypeAdapter(RawMessageStreamEvent),
        ("gemini", False): TypeAdapter(GenerateContentResponse),
        ("gemini", True): TypeAdapter(GenerateContentResponse),
    }
    for exchange, answer in replayed:
        for document in fidelity.documents(answer.text):
            if exchange["api"] in APIS and document.get("type") != "ping":
                types[exchange["api"], exchange["stream"]].validate_json(json.dumps(document))


def test_prompt_counts_are_near_the_providers(replayed):
    pairs = [
        (prompt_tokens(answer.text), theirs)
        for exchange, answer in replayed
        if fidelity.is_text_only(exchange) and (theirs := prompt_tokens(exchange["body"]))
    ]
    assert len(pairs) > 100
    assert fidelity.median_error(pairs) <= 0.2


@pytest.mark.parametrize("api", APIS)
def test_each_refusal_is_reproduced_or_listed(client, api):
    def verdict(body):
        error = json.loads(body)["error"]
        return (
            error.get("type"),
            error.get("status"),
            error["message"].lower().split()[:3],
            len(error.get("details", ())),
        )

    listed = DOCS.read_text(encoding="utf-8").partition(f"## {api.title()}")[2]
    for exchange in recordings(api):
        if exchange["status"] != 400 or "request-elided" in exchange["notes"]:
            continue
        if words := [words for pattern, words in KNOWN_DIFFERENCES.items() if re.search(pattern, exchange["body"])]:
            assert words[0] in " ".join(listed.split())
        else:
            answer = fidelity.replay(client, "", exchange)
            assert answer.status_code == 400, exchange["body"]
            assert verdict(answer.text) == verdict(exchange["body"])
