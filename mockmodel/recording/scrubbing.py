"""Keeps keys, cookies and account ids out of recordings."""

import json
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from mockmodel.recording.files import Request

MASK = "SCRUBBED"

_SHORTEST_SECRET = 8  # a dummy such as "test" may well be an ordinary word of the prompt
_SECRET_NAME = re.compile(r"(?i)auth|key|token(?!s)|secret|cookie|credential|password|signature|organization|project")
_SECRET_FIELD = re.compile(r"(?i)authorization(_token)?|(x-)?(goog-)?api[-_]?key|cookie")
# Any other header may name the account, so only these reach the client and the file.
_KEPT_HEADER = re.compile(
    r"content-type|retry-after(-ms)?|x-should-retry|(x-)?request-id|(x-|anthropic-)?ratelimit[\w-]*"
    r"|openai-(version|processing-ms)"
)
_START = r"(?:(?<![\w+/-])|(?<=\\n))"  # not inside a word or a run of base64
_PATTERNS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (_START + r"(?:sk-[\w-]{32,}|AIza[\w-]{35}|gsk_\w{40,})", MASK),
        (_START + r"(org-|proj_|org_)[A-Za-z0-9]{20,}", rf"\1{MASK}"),
        (
            r"(org(?:anization)?(?:[ _]id)?\W{1,4})[0-9a-f]{8}-[0-9a-f-]{27}",
            r"\g<1>00000000-0000-0000-0000-000000000000",
        ),
        (r'("user_id":\s*"user_)[A-Za-z0-9]{20,}', rf"\1{MASK}"),
        (r"(projects/|project_number:|project[ =])\d{9,}", rf"\1{MASK}"),
    )
]
_HINT = re.compile(r"sk-|AIza|gsk_|org|proj|user_id")


class Scrubber:
    """Knows the secrets of one exchange: those that its headers, query and body name, and those of a known form."""

    def __init__(self) -> None:
        self._secrets: set[str] = set()

    def request(self, method: str, path: str, query: dict[str, str], headers: dict[str, str], body: Any) -> Request:
        self._learn(headers)
        self._learn(query)
        self._learn_fields(body)
        query = {name: value for name, value in query.items() if name == "pageToken" or not _SECRET_NAME.search(name)}
        return Request(method, self.text(path), query, self._value(body))

    def response_headers(self, headers: Mapping[str, str]) -> dict[str, str]:
        self._learn({name: value for name, value in headers.items() if "ratelimit" not in name})
        kept = {name: self.text(value) for name, value in headers.items() if _KEPT_HEADER.fullmatch(name)}
        return {name: value for name, value in kept.items() if value.isascii() and value.isprintable()}

    def text(self, text: str) -> str:
        for secret in sorted(self._secrets, key=len, reverse=True):
            text = text.replace(secret, MASK)
        if _HINT.search(text):
            for pattern, replacement in _PATTERNS:
                text = pattern.sub(replacement, text)
        return text

    def _learn(self, fields: Mapping[str, str]) -> None:
        for name, value in fields.items():
            if "cookie" in name:
                for pair in value.split(";" if name == "cookie" else ","):
                    self._add(pair.partition(";")[0].partition("=")[2], shortest=2 * _SHORTEST_SECRET)
            elif _SECRET_NAME.search(name) and name not in ("pageToken", "www-authenticate"):
                # An organisation may be named by a plain word, which the answer may well use too.
                self._add(value.rpartition(" ")[2], shortest=_SHORTEST_SECRET * (2 if "organization" in name else 1))

    def _learn_fields(self, value: Any) -> None:
        """A request that names an MCP server carries that server's key in its body."""
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(item, dict | list):
                self._learn_fields(item)
            elif isinstance(item, str) and isinstance(name, str) and _SECRET_FIELD.fullmatch(name):
                self._add(item.rpartition(" ")[2], shortest=_SHORTEST_SECRET)

    def _add(self, secret: str, shortest: int) -> None:
        if len(secret) >= shortest:
            escaped = json.dumps(secret)[1:-1]
            self._secrets |= {secret, escaped, escaped.replace("/", "\\/"), quote(secret, safe="")}

    def _value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self._value(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self._value(item) for item in value]
        return self.text(value) if isinstance(value, str) else value
