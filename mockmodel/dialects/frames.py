"""JSON and server-sent events, as bytes."""

from collections.abc import Sequence
from functools import lru_cache

import msgspec

_ENCODER = msgspec.json.Encoder()
compact = _ENCODER.encode

EVENT_STREAM = b"text/event-stream; charset=utf-8"
COMMENT = b": keep-alive\n\n"
WRAPPED_COMMENT = b"data: " + COMMENT


def indented(value: object, indent: int = 2) -> bytes:
    return msgspec.json.format(compact(value), indent=indent)


def data_frame(value: object) -> bytes:
    return b"data: %b\n\n" % compact(value)


def event_frame(name: str, value: object) -> bytes:
    return b"event: %b\ndata: %b\n\n" % (name.encode(), compact(value))


@lru_cache(maxsize=256)  # scripted and memoized replies come again and again
def quoted(pieces: tuple[str, ...]) -> Sequence[bytes]:
    """Each piece that has text, as a JSON string."""
    return _ENCODER.encode_lines(filter(None, pieces)).splitlines()


def token_frames(head: bytes, pieces: tuple[str, ...], tail: bytes) -> bytes:
    """A frame for each piece that has text: the head, the piece as a JSON string, and the tail."""
    strings = quoted(pieces)
    return head + (tail + head).join(strings) + tail if strings else b""
