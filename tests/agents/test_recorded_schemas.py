"""Every tool and output schema that a provider accepted."""

import json

import httpx
import pytest

from tests.agents.schemas import validate
from tests.support.recordings import recordings

JSON_SCHEMA_KEYS = {"schema", "input_schema", "parametersJsonSchema", "parameters_json_schema"}
JSON_SCHEMA_KEYS |= {"responseJsonSchema", "response_json_schema"}
GEMINI_KEYS = {"parameters", "responseSchema", "response_schema"}


def found_under(keys, value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value if isinstance(value, list) else ()):
        if key in keys and isinstance(item, dict):
            yield item
        elif key not in JSON_SCHEMA_KEYS | GEMINI_KEYS:
            yield from found_under(keys, item)


def accepted(api, keys):
    requests = [exchange["request"] for exchange in recordings(api) if exchange["status"] == 200]
    return list({json.dumps(schema): schema for schema in found_under(keys, requests)}.values())


def as_json_schema(schema):
    """Gemini's own form differs in its type names, in `nullable`, and in counts that may be strings."""
    plain = {key: value for key, value in schema.items() if value is not None}
    plain |= {key: int(plain[key]) for key in ("minItems", "maxItems", "minLength", "maxLength") if key in plain}
    if "type" in plain:
        plain["type"] = plain["type"].lower()
    if "items" in plain:
        plain["items"] = as_json_schema(plain["items"])
    if "anyOf" in plain:
        plain["anyOf"] = [as_json_schema(branch) for branch in plain["anyOf"]]
    plain["properties"] = {name: as_json_schema(inner) for name, inner in plain.get("properties", {}).items()}
    return {"anyOf": [plain, {"type": "null"}]} if plain.get("nullable") else plain


@pytest.mark.parametrize("api", ["openai-chat", "openai-responses", "anthropic", "gemini", "compatible"])
def test_json_schemas_give_valid_output_and_arguments(chat, api):
    schemas = accepted(api, JSON_SCHEMA_KEYS | ({"parameters"} if api != "gemini" else set()))
    assert schemas
    for schema in schemas:
        reply = chat("Give me one, please.", schema)
        validate(json.loads(reply.choices[0].message.content), schema)
        assert reply.usage.completion_tokens < 200
        tool = {"type": "function", "function": {"name": "act", "parameters": schema}}
        [call] = chat("Do it for Ann, 30.", tools=[tool], tool_choice="required").choices[0].message.tool_calls
        validate(json.loads(call.function.arguments), schema)


def test_geminis_own_schemas_give_valid_output(url):
    schemas = accepted("gemini", GEMINI_KEYS)
    assert schemas
    with httpx.Client() as http:
        for schema in schemas:
            config = {"responseMimeType": "application/json", "responseSchema": schema}
            body = {"contents": [{"parts": [{"text": "Give me one, please."}]}], "generationConfig": config}
            reply = http.post(f"{url}/v1beta/models/some-model:generateContent", json=body).raise_for_status().json()
            validate(json.loads(reply["candidates"][0]["content"]["parts"][0]["text"]), as_json_schema(schema))
