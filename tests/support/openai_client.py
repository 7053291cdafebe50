"""What the tests of OpenAI's two dialects share."""

import httpx
import openai

HELLO = [{"role": "user", "content": "Tell me about retries."}]
CITY = {
    "type": "object",
    "properties": {"city": {"type": "string"}},
    "required": ["city"],
    "additionalProperties": False,
}
PNG = "data:image/png;base64,iVBORw0KGgoAAAANSUhEUg=="
PDF = "data:application/pdf;base64,JVBERi0xLjQK"
CHECKS_OFF = {"x-mock-checks": "off"}


def connect(url, kind=openai.OpenAI, strict=True):
    return kind(base_url=f"{url}/v1", api_key="test", max_retries=0, _strict_response_validation=strict)


def script(url, **answer):
    """Adds a rule that answers every request."""
    httpx.post(f"{url}/_mock/rules", json={"rules": [answer]}, verify=False, trust_env=False).raise_for_status()


def fault(spec):
    return {"x-mock-fault": spec}
