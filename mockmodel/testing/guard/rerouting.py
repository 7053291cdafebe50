"""Sends httpx and httpx2 requests for a provider to the mock's socket, with real streaming and timeouts.

Each gets a connection of its own, below the client's pool, so that no proxy, TLS setting or open connection applies.
"""

import re
import sys
from functools import wraps
from typing import Any

from mockmodel.testing.environment import DUMMY_KEY
from mockmodel.testing.guard.patching import Function, Patch
from mockmodel.testing.guard.state import guards, lane

_KEY_HEADERS = {b"x-api-key", b"api-key", b"x-goog-api-key"}
_SECRET_HEADER = re.compile(rb"auth|key|secret|token|cookie|organization|project|^x-amz-")
_CONNECTION_HEADERS = {b"host", b"connection", b"proxy-authorization"}
_KEY_IN_QUERY = re.compile(rb"(?<=[?&]key=)[^&]*")
_SERVED_AS_IT_IS = re.compile(rb"/openai/(deployments|v1)/|/v1(beta)?/(?!.*/chat/completions)")
_ENDPOINT = re.compile(rb"(/v1(?:beta)?)?(/(?:chat/completions|embeddings|responses|messages|models|interactions)\b.*)")


def _mock_path(target: bytes) -> bytes:
    """Drops the prefix that a gateway or a compatible host puts before the API's own path."""
    endpoint = None if _SERVED_AS_IT_IS.match(target) else _ENDPOINT.search(target)
    return (endpoint[1] or b"/v1") + endpoint[2] if endpoint else target


def _without_secrets(headers: list[tuple[bytes, bytes]]) -> list[tuple[bytes, bytes]]:
    dummies = dict.fromkeys(_KEY_HEADERS, DUMMY_KEY.encode()) | {b"authorization": f"Bearer {DUMMY_KEY}".encode()}
    return [
        (name, dummies.get(name, value))
        for name, value in headers
        if name in dummies or not _SECRET_HEADER.search(name) or name.startswith(b"x-mock-")
    ]


def _is_for_the_mock(request: Any) -> bool:
    url = request.url
    return any(url.origin.port == one.port and url.target.startswith(f"{one.prefix}/".encode()) for one in guards[-1:])


def _rerouted(core: Any, request: Any) -> Any:
    """The request to send to the mock instead, or None if this one is no business of ours."""
    if not guards:
        return None
    guard, origin, target = guards[-1], request.url.origin, request.url.target
    if guard.hosts.match(origin.host, origin.port):
        target = _mock_path(target)
    elif lane.get() and _is_for_the_mock(request):
        target = target.removeprefix(guard.prefix.encode())
    else:
        return None
    headers = [(name.lower(), value) for name, value in request.headers if name.lower() not in _CONNECTION_HEADERS]
    if not guard.keep_keys:
        headers, target = _without_secrets(headers), _KEY_IN_QUERY.sub(DUMMY_KEY.encode(), target)
    prefix = (lane.get() or guard.prefix).encode()
    return core.Request(
        request.method,
        core.URL(scheme="http", host=guard.host, port=guard.port, target=prefix + target),
        headers=[(b"host", guard.netloc.encode()), (b"connection", b"close"), *headers],
        content=request.stream,
        extensions={name: value for name, value in request.extensions.items() if name != "target"},
    )


def _connect_arguments(request: Any) -> tuple[str, int, float | None]:
    return request.url.host.decode(), request.url.port, request.extensions.get("timeout", {}).get("connect")


def _wrap_sync(original: Function, core: Any) -> Function:
    @wraps(original)
    def handle_request(self: Any, request: Any) -> Any:
        if (rerouted := _rerouted(core, request)) is None:
            return original(self, request)
        stream = core.SyncBackend().connect_tcp(*_connect_arguments(rerouted))
        return core.HTTP11Connection(rerouted.url.origin, stream).handle_request(rerouted)

    return handle_request


def _wrap_async(original: Function, core: Any) -> Function:
    @wraps(original)
    async def handle_async_request(self: Any, request: Any) -> Any:
        if (rerouted := _rerouted(core, request)) is None:
            if _is_for_the_mock(request):  # a connection kept in a cached client would outlive this test's event loop
                others = [header for header in request.headers if header[0].lower() != b"connection"]
                request.headers = [*others, (b"connection", b"close")]
            return await original(self, request)
        backend = sys.modules[f"{core.__name__}._backends.auto"].AutoBackend()  # asyncio or trio
        stream = await backend.connect_tcp(*_connect_arguments(rerouted))
        return await core.AsyncHTTP11Connection(rerouted.url.origin, stream).handle_async_request(rerouted)

    return handle_async_request


PATCHES = tuple(
    Patch(module, attribute, wrap)
    for module in ("httpcore", "httpcore2")
    for attribute, wrap in (
        ("ConnectionPool.handle_request", _wrap_sync),
        ("AsyncConnectionPool.handle_async_request", _wrap_async),
    )
)
