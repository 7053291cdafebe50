"""The environment variables that point SDKs at the mock, and those that would defeat that."""

import logging
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple
from urllib.parse import urlsplit

DUMMY_KEY = "mockmodel-dummy-key"

Changes = dict[str, str | None]  # None removes a variable

# Each base URL variable, and what it has after the mock's URL.
BASE_URLS = {
    "OPENAI_BASE_URL": "/v1",
    "ANTHROPIC_BASE_URL": "",
    "GOOGLE_GEMINI_BASE_URL": "",
    "OPENAI_API_BASE": "/v1",  # LiteLLM, LangChain
    "ANTHROPIC_API_BASE": "",  # LiteLLM
    "GEMINI_API_BASE": "/v1beta",  # LiteLLM
    "ANTHROPIC_API_URL": "",  # LangChain
}
# These also choose a cloud, so they are redirected only where the user has set them.
CLOUD_URLS = (
    "AZURE_OPENAI_ENDPOINT",
    "AZURE_API_BASE",
    "AWS_BEDROCK_BASE_URL",
    "GOOGLE_VERTEX_BASE_URL",
    *(f"ANTHROPIC_{cloud}_BASE_URL" for cloud in ("BEDROCK", "BEDROCK_MANTLE", "VERTEX", "FOUNDRY", "AWS")),
    "ANTHROPIC_GOOGLE_CLOUD_BASE_URL",
)
_KEYS = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY", "GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY")
_KEYS_IF_SET = (
    "AZURE_OPENAI_AD_TOKEN",
    "AWS_BEARER_TOKEN_BEDROCK",
    *(f"{host}_API_KEY" for host in ("AZURE_OPENAI", "AZURE", "ANTHROPIC_FOUNDRY", "ANTHROPIC_AWS", "GOOGLE_GENAI")),
    *(f"{host}_API_KEY" for host in ("OPENROUTER", "GROQ", "MISTRAL", "DEEPSEEK", "XAI", "TOGETHER")),
)
_CREDENTIALS = (
    *(f"OPENAI_{name}" for name in ("CUSTOM_HEADERS", "ADMIN_KEY", "ORG_ID", "ORGANIZATION", "PROJECT_ID")),
    *(f"ANTHROPIC_{name}" for name in ("CUSTOM_HEADERS", "AUTH_TOKEN", "PROFILE", "ORGANIZATION_ID")),
    *(f"ANTHROPIC_{name}" for name in ("IDENTITY_TOKEN", "IDENTITY_TOKEN_FILE", "FEDERATION_RULE_ID")),
    "GOOGLE_GENAI_ACCESS_TOKEN",
    "GOOGLE_GENAI_DEFAULT_HEADERS",
)
_DETOURS = (
    *(f"GOOGLE_GENAI_{name}" for name in ("USE_VERTEXAI", "USE_ENTERPRISE", "CLIENT_MODE", "API_VERSION")),
    "OPENAI_PROXY",  # LangChain
    "ANTHROPIC_PROXY",  # LangChain
    "USE_LITELLM_PROXY",
)
# LiteLLM then uses httpx, which can be rerouted, and downloads neither its price list nor its list of headers.
_LITELLM = dict.fromkeys(
    ("DISABLE_AIOHTTP_TRANSPORT", "LITELLM_LOCAL_MODEL_COST_MAP", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS"), "True"
)


def pointing_at(url: str, environ: Mapping[str, str], *, keep_keys: bool = False) -> Changes:
    changes: Changes = {name: url + suffix for name, suffix in BASE_URLS.items()}
    changes |= {name: url for name in CLOUD_URLS if name in environ}
    changes |= dict.fromkeys(_DETOURS) | _LITELLM
    if not keep_keys:
        changes |= dict.fromkeys((*_KEYS, *(name for name in _KEYS_IF_SET if name in environ)), DUMMY_KEY)
        changes |= dict.fromkeys(_CREDENTIALS)
    # With credentials for both, openai's module-level client must be told which to use.
    azure = any(f"AZURE_OPENAI_{name}" in environ for name in ("ENDPOINT", "API_KEY", "AD_TOKEN"))
    changes["OPENAI_API_TYPE"] = environ.get("OPENAI_API_TYPE", "openai") if azure else None
    # Other traffic may need the user's proxy, so only the mock is excepted.
    direct = f"{environ.get('no_proxy', '')},{environ.get('NO_PROXY', '')},{urlsplit(url).hostname}".split(",")
    hosts = dict.fromkeys(filter(None, map(str.strip, direct)))
    return changes | dict.fromkeys(("NO_PROXY", "no_proxy"), "*" if "*" in hosts else ",".join(hosts))


class Swap(NamedTuple):
    theirs: str | None
    ours: str | None


@contextmanager
def changed(changes: Changes) -> Iterator[dict[str, Swap]]:
    """What someone else has set by the end, such as a session fixture, is theirs to restore."""
    swaps = {name: Swap(old, value) for name, value in changes.items() if (old := os.environ.get(name)) != value}
    apply({name: swap.ours for name, swap in swaps.items()})
    # openai reads this variable only as it is imported.
    openai = vars(sys.modules["openai"]) if "openai" in sys.modules else {}
    api_type = openai.get("api_type")
    openai["api_type"] = changes.get("OPENAI_API_TYPE") or "openai"

    # Applications read either of Google's key variables, so both are set, and google-genai would warn of that.
    def is_news(record: logging.LogRecord) -> bool:
        return not str(record.msg).startswith("Both GOOGLE_API_KEY and GEMINI_API_KEY")

    google = logging.getLogger("google_genai._api_client")
    google.addFilter(is_news)
    try:
        yield swaps
    finally:
        google.removeFilter(is_news)
        openai["api_type"] = api_type
        apply({name: swap.theirs for name, swap in in_place(swaps).items()})


def in_place(swaps: Mapping[str, Swap]) -> dict[str, Swap]:
    """The swaps whose variable has our value now."""
    return {name: swap for name, swap in swaps.items() if os.environ.get(name) == swap.ours}


def apply(changes: Changes) -> None:
    for name, value in changes.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
