"""Which hosts are providers'."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase, translate
from urllib.parse import urlsplit

from mockmodel.testing.control import MockUsageError
from mockmodel.testing.environment import BASE_URLS, CLOUD_URLS

PROVIDERS = (
    "api.openai.com",
    "*.api.openai.com",
    "api.anthropic.com",
    "generativelanguage.googleapis.com",
    "*.openai.azure.com",
    "*.services.ai.azure.com",
    "*aiplatform.*googleapis.com",
    "claude.googleapis.com",
    "bedrock-runtime*.amazonaws.com",
    "bedrock-mantle.*.api.aws",
    "aws-external-anthropic.*.api.aws",
    "openrouter.ai",
    "api.groq.com",
    "api.mistral.ai",
    "api.deepseek.com",
    "api.x.ai",
    "api.together.xyz",
)
_PROVIDERS = re.compile("|".join(map(translate, PROVIDERS)))


class Hosts:
    """The providers, the user's additions, and wherever the base URL variables led before they were changed."""

    def __init__(self, added: Iterable[str], mock_url: str) -> None:
        self._added = frozenset(map(_address, added))
        self._mock = _address(mock_url)

    def add_base_urls(self, environ: Mapping[str, str]) -> None:
        """A client that was built earlier still sends its real key there."""
        for name in (*BASE_URLS, *CLOUD_URLS):
            url = environ.get(name, "")
            if "://" in url and "/scope/" not in url:  # a scope is a mock's
                with suppress(MockUsageError):  # no client could use it either
                    self._added |= {_address(url)}

    def match(self, host: object, port: object) -> bool:
        if isinstance(host, bytes):
            host = host.decode("latin-1")
        if not isinstance(host, str):
            return False
        host = host.lower().rstrip(".")
        if (host, str(port)) == self._mock:
            return False
        return bool(_PROVIDERS.match(host)) or any(
            fnmatchcase(host, pattern) and only in (None, str(port)) for pattern, only in self._added
        )


def _address(text: str) -> tuple[str, str | None]:
    """A bare host stands for all its ports; a URL for one."""
    with suppress(ValueError):
        parts = urlsplit(text if "://" in text else f"//{text}")
        port = parts.port or {"http": 80, "https": 443}.get(parts.scheme)
        if parts.hostname and not re.search(r"[\s,;]", parts.hostname):
            return parts.hostname.rstrip("."), str(port) if port else None
    raise MockUsageError(f"{text!r} is not a host to guard; write HOST, HOST:PORT or a URL")
