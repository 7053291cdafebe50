"""What the journal keeps of a request. It is cheap to write, and made into an Exchange only when someone asks."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any
from urllib.parse import urlencode

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from mockmodel import limits
from mockmodel.chat import Choice, Conversation, Part, Reply, ToolCall, Usage
from mockmodel.events import Delta
from mockmodel.journal import Content, Exchange

_MASK = "***"
_SHORTEST_KEY = 16  # a dummy such as "test" may well be an ordinary word of the prompt
_SECRET_NAME = re.compile(r"(?i)auth(?!or\b)|key(?<!idempotency-key)|token|secret|cookie|credential|password|signature")
_SECRET_FIELD = re.compile(rb'(?i)("(?:authorization(?:_token)?|(?:x-)?api[-_]?key)"\s*:\s*")(?:[^"\\]|\\.)*+"')


class Record(Struct):
    exchange: Exchange
    body: bytes = b""
    size: int | None = 0  # None once the journal has let go of it
    answer: Choice | None = None
    prompt_tokens: int | None = None
    sent: list[tuple[Part, list[str]]] = []  # of the first choice
    sent_tokens: int = 0
    sent_reasoning_tokens: int = 0

    def note_sent(self, delta: Delta) -> None:
        self.sent_tokens += len(delta.pieces)
        if delta.part.kind == "reasoning":
            self.sent_reasoning_tokens += len(delta.pieces)
        if delta.choice == 0 and self.sent_tokens <= limits.OUTPUT_TOKENS:
            if not self.sent or self.sent[-1][0] is not delta.part:
                self.sent.append((delta.part, []))
            self.sent[-1][1].extend(delta.pieces)

    def note_whole(self, reply: Reply) -> None:
        self.sent = [(part, list(part.pieces)) for part in reply.choices[0].parts]
        self.sent_tokens, self.sent_reasoning_tokens = reply.usage.completion_tokens, reply.usage.reasoning_tokens
        self.exchange.ending = reply.choices[0].ending

    def report(self) -> Exchange:
        exchange = replace(self.exchange, body=_parsed(self.body))
        if self.answer is not None:
            exchange.answer = _content(self.answer.parts)
            exchange.delivered = _content([replace(part, pieces=tuple(pieces)) for part, pieces in self.sent])
            exchange.usage = Usage(self.prompt_tokens or 0, self.sent_tokens, self.sent_reasoning_tokens)
        return exchange


class Secrets:
    """The keys that one request carries. They are masked before the journal sees them."""

    __slots__ = ("_in_body", "body", "headers", "query")

    def __init__(self, headers: dict[str, str], query: dict[str, str], body: bytes) -> None:
        self.body = body
        self._in_body: list[bytes] = []
        self.headers = self._masked(headers)
        self.query = f"?{urlencode(self._masked(query), safe='*')}" if query else ""

    def conversation(self, conversation: Conversation) -> Conversation:
        if not self._in_body:
            return conversation
        encoded = msgspec.json.encode(conversation)
        for key in self._in_body:
            encoded = encoded.replace(key, _MASK.encode())
        return msgspec.json.decode(encoded, type=Conversation)

    def _masked(self, fields: dict[str, str]) -> dict[str, str]:
        masked = fields.copy()
        for name in filter(_is_secret, fields):
            masked[name] = _MASK
            key = fields[name].rpartition(" ")[2].encode()
            if len(key) >= _SHORTEST_KEY and key in self.body:
                self._in_body.append(key)
                self.body = self.body.replace(key, _MASK.encode())
        return masked


@lru_cache(maxsize=256)
def _is_secret(name: str) -> bool:
    return _SECRET_NAME.search(name) is not None


def _parsed(body: bytes) -> Any:
    try:
        return msgspec.json.decode(_SECRET_FIELD.sub(rb"\1" + _MASK.encode() + b'"', body))
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None


def _content(parts: Iterable[Part]) -> Content:
    content = Content()
    for part in parts:
        content.tokens += len(part.pieces)
        if part.kind == "tool_call":
            content.tool_calls += (ToolCall(part.name, part.text),)
        else:
            setattr(content, part.kind, getattr(content, part.kind) + part.text)
    return content
