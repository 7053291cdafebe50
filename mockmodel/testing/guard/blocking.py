"""Stops every other way to a provider, before a name is looked up or a byte is sent."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from mockmodel.testing.guard.patching import Function, Patch
from mockmodel.testing.guard.state import guards

Destination = Callable[..., tuple[object, object]]  # from a call's arguments to its host and port


def _blocking(module: str, attribute: str, destination: Destination) -> Patch:
    def wrap(original: Function, module: Any) -> Function:
        @wraps(original, updated=())
        def checked(*arguments: Any, **named: Any) -> Any:
            for guard in guards[-1:]:
                guard.check(*destination(*arguments, **named))
            return original(*arguments, **named)

        return checked

    return Patch(module, attribute, wrap)


def _host_and_port(host: object = None, port: object = None, *others: Any, **named: Any) -> tuple[object, object]:
    return host, port


def _address(address: object, *others: Any, **named: Any) -> tuple[object, object]:
    return _host_and_port(*address) if isinstance(address, tuple) else (None, None)


def _after(skipped: int, destination: Destination) -> Destination:
    return lambda *arguments, **named: destination(*arguments[skipped:], **named)


def _http_client(connection: Any, method: str = "", url: str = "", *others: Any, **named: Any) -> tuple[object, object]:
    """Also sees requests on a connection that is already open, or that a proxy would forward."""
    if url.startswith("http://"):
        host, _, port = url.split("/")[2].partition(":")
        return host, port or 80
    return connection.host, connection.port


def _aiohttp(connector: Any, req: Any, *others: Any, **named: Any) -> tuple[object, object]:
    return req.url.host, req.url.port


def _server_name(*arguments: Any, server_hostname: object = None, **named: Any) -> tuple[object, object]:
    return server_hostname, None


def _grpc(target: str, *others: Any, **named: Any) -> tuple[object, object]:
    return _host_and_port(*target.rpartition("/")[2].split(":"))


PATCHES = (
    *(_blocking("socket", name, _host_and_port) for name in ("getaddrinfo", "gethostbyname", "gethostbyname_ex")),
    _blocking("socket", "create_connection", _address),
    *(_blocking("socket", f"socket.{name}", _after(1, _address)) for name in ("connect", "connect_ex")),
    *(_blocking("ssl", f"SSLContext.{name}", _server_name) for name in ("wrap_socket", "wrap_bio")),
    _blocking("http.client", "HTTPConnection.putrequest", _http_client),
    _blocking("http.client", "HTTPConnection.set_tunnel", _after(1, _host_and_port)),
    _blocking("asyncio", "BaseEventLoop.create_connection", _after(2, _host_and_port)),
    # These look names up in C, where `socket` does not see it.
    _blocking("uvloop", "Loop.getaddrinfo", _after(1, _host_and_port)),
    _blocking("uvloop", "Loop.create_connection", _after(2, _host_and_port)),
    _blocking("aiohttp", "BaseConnector.connect", _aiohttp),
    _blocking("grpc", "secure_channel", _grpc),
    _blocking("grpc.aio", "secure_channel", _grpc),
)
