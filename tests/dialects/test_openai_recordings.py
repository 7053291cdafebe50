"""Real requests, replayed: the mock's answers must look like the recorded ones."""

import gzip
import json
import re
from pathlib import Path

import httpx
import pytest
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import TypeAdapter

from tests.support import fidelity
from tests.support.recordings import recordings, shared_file

CHAT_APIS = ["openai-chat", "openai-responses"]
DOCS = Path(__file__).parents[2] / "docs" / "differences.md"

# Recorded refusals that are not reproduced: their message, and the words that the docs use for them.
KNOWN_DIFFERENCES = {
    r"does not exist(?<!'bad model' does not exist)": "unknown or retired model",
    r"has been deprecated": "unknown or retired model",
    r"Error while downloading": "cannot be downloaded",
    r"Invalid file data: 'file_id'|context stuffing file type": "`file_id`",
    r"Please try again with a pdf": "text files",
    r"Unknown parameter: 'messages.1..content.1..file": "one higher",
    r"Could not finish the message": "Audio output",
}


@pytest.fixture(scope="module")
def client(server):
    with httpx.Client(base_url=f"{server.url}/scope/openai-recordings", timeout=60, trust_env=False) as client:
        yield client


@pytest.fixture(scope="module", params=[*CHAT_APIS, "openai-embeddings"])
def replayed(request, client):
    return [(exchange, fidelity.replay(client, "", exchange)) for exchange in fidelity.replayable(request.param)]


chat_apis_only = pytest.mark.parametrize("replayed", CHAT_APIS, indirect=True)


def event_names(body):
    names = []
    for event in fidelity.documents(body):
        if "type" in event:
            names.append(f"{event['type']} {event.get('item', {}).get('type', '')}")
        for choice in event.get("choices", ()):
            names.append("finish" if choice.get("finish_reason") else " ".join(sorted(choice["delta"])))
        if event.get("choices") == []:
            names.append("usage")
    return [*names, "done"] if body.endswith("data: [DONE]\n\n") else names


def prompt_tokens(body):
    counts = re.findall(r'"(?:prompt|input)_tokens": ?([1-9]\d*)', body)
    return int(counts[-1]) if counts else None


def test_what_the_provider_accepted_is_accepted(replayed):
    assert {exchange["id"]: answer.text for exchange, answer in replayed if answer.status_code != 200} == {}


def test_answers_have_every_field_that_real_ones_always_have(replayed):
    expected = fidelity.always_present(exchange["body"] for exchange, _ in replayed)
    missing = set().union(*(fidelity.missing_fields(expected, answer.text) for _, answer in replayed))
    assert missing == set()


@chat_apis_only
def test_events_come_in_an_order_that_real_streams_have(replayed):
    streams = [(exchange["body"], answer.text) for exchange, answer in replayed if exchange["stream"]]
    real = set().union(*(fidelity.transitions(event_names(body)) for body, _ in streams))
    ours = set().union(*(fidelity.transitions(event_names(body)) for _, body in streams))
    assert ours - real == set()


@chat_apis_only
def test_answers_fit_the_sdks_types(replayed):
    types = {
        ("openai-chat", False): TypeAdapter(ChatCompletion),
        ("openai-chat", True): TypeAdapter(ChatCompletionChunk),
        ("openai-responses", False): TypeAdapter(Response),
        ("openai-responses", True): TypeAdapter(ResponseStreamEvent),
    }
    for exchange, answer in replayed:
        for document in fidelity.documents(answer.text):
            types[exchange["api"], exchange["stream"]].validate_python(document)


@chat_apis_only
def test_prompt_counts_are_near_the_providers(replayed):
    pairs = [
        (prompt_tokens(answer.text), theirs)
        for exchange, answer in replayed
        if fidelity.is_text_only(exchange) and (theirs := prompt_tokens(exchange["body"]))
    ]
    assert len(pairs) > 100
    assert fidelity.median_error(pairs) <= 0.2


def test_azure_answers_have_every_field_that_real_ones_always_have(client):
    exchanges = [exchange for exchange in fidelity.replayable("compatible") if "openai.azure" in exchange["host"]]
    expected = fidelity.always_present(exchange["body"] for exchange in exchanges)
    assert exchanges
    for exchange in exchanges:
        answer = fidelity.replay(client, "", exchange).raise_for_status()
        assert fidelity.missing_fields(expected, answer.text) == set()


@pytest.mark.parametrize("api", [*CHAT_APIS, "openai-embeddings"])
def test_each_refusal_is_reproduced_or_listed(client, api):
    def verdict(status, body):
        error = json.loads(body)["error"] if status != 200 else {}
        return status, error.get("type"), error.get("param"), error.get("code")

    listed = DOCS.read_text(encoding="utf-8").partition("## OpenAI")[2]
    for exchange in recordings(api):
        if exchange["status"] not in (400, 403, 404) or "<MASSIVE_TEXT>" in json.dumps(exchange["request"]):
            continue
        words = [words for pattern, words in KNOWN_DIFFERENCES.items() if re.search(pattern, exchange["body"])]
        if words:
            assert words[0] in listed
        else:
            answer = fidelity.replay(client, "", exchange)
            assert verdict(answer.status_code, answer.text) == verdict(exchange["status"], exchange["body"]), (
                answer.text
            )


@pytest.mark.parametrize(
    ("schema", "path", "body"),
    [
        ("CreateChatCompletionRequest", "/v1/chat/completions", {"messages": [{"role": "user", "content": "Hi"}]}),
        ("CreateResponse", "/v1/responses", {"input": "Hi"}),
    ],
)
def test_every_parameter_in_the_openapi_document_is_known(client, schema, path, body):
    schemas = json.loads(gzip.decompress(shared_file("providers/openai-openapi.json.gz").read_bytes()))

    def names(node):
        if "$ref" in node:
            return names(schemas["components"]["schemas"][node["$ref"].rpartition("/")[2]])
        return set(node.get("properties", ())).union(*map(names, node.get("allOf", ())))

    documented = names({"$ref": schema})
    assert "temperature" in documented
    answer = client.post(path, json={**dict.fromkeys(documented), **body, "model": "m"})
    assert answer.status_code == 200, answer.text
