"""The ASGI application. Providers' paths go straight to the pipeline; Starlette serves the rest."""

import asyncio
import time
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl

from starlette.types import ASGIApp, Receive, Send
from starlette.types import Scope as AsgiScope

from mockmodel.dialects.base import Incoming, PlainRoute
from mockmodel.dialects.stamp import Stamp
from mockmodel.errors import ApiError
from mockmodel.journal import Exchange
from mockmodel.server import intake, routing
from mockmodel.server.connection import Connection
from mockmodel.server.delivery import Delivery
from mockmodel.server.mock import Mock
from mockmodel.server.pipeline import Pipeline
from mockmodel.server.records import Record, Secrets
from mockmodel.server.wire import Wire

_CORS = [(b"access-control-allow-origin", b"*"), (b"access-control-expose-headers", b"*")]


class App:
    def __init__(self, mock: Mock) -> None:
        self._mock = mock

    @cached_property
    def _control(self) -> ASGIApp:
        from mockmodel.server.control import control_app

        return control_app(self._mock)

    async def __call__(self, asgi: AsgiScope, receive: Receive, send: Send) -> None:
        address = routing.locate(asgi["method"], asgi["raw_path"])
        connection: Connection = asgi["state"]["connection"]
        if connection.lost:
            return
        connection.task = asyncio.current_task()
        try:
            if not address.matches and (asgi["method"] == "OPTIONS" or address.path.startswith(routing.OWN_PATHS)):
                await self._control({**asgi, "path": address.path, "mock_scope": address.scope}, receive, send)
            else:
                await self._exchange(asgi, address, connection, receive, send)
        except asyncio.CancelledError:
            if not connection.lost:
                raise
        finally:
            if connection.task is asyncio.current_task():
                connection.task = None

    async def _exchange(
        self,
        asgi: dict[str, Any] | AsgiScope,
        address: routing.Address,
        connection: Connection,
        receive: Receive,
        send: Send,
    ) -> None:
        mock = self._mock
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in asgi["headers"]}
        query = dict(parse_qsl(asgi["query_string"].decode("latin-1"))) if asgi["query_string"] else {}
        match = routing.choose(address.matches, headers, query) if address.matches else None
        dialect = match.dialect if match else routing.client_dialect(headers, query)
        scope = mock.scopes[address.scope]
        scope.requests += 1
        method, params = asgi["method"], match.params if match else {}
        checks = mock.checks and mock.relay is None
        incoming = Incoming(
            method, address.path, params, query, headers, {}, checks, Stamp(scope.requests), scope.store, mock.model
        )
        exchange = Exchange(
            number=scope.requests,
            dialect=dialect.name,
            method=method,
            path=address.path,
            headers={},
            body=None,
            received_at=time.monotonic() - scope.began,
        )
        record = Record(exchange)
        wire = Wire(receive, send, connection, exchange, scope.began)
        pipeline = Pipeline(mock, dialect, incoming, address.fault, Delivery(wire, record, scope))
        wire.headers = (lambda: pipeline.headers() + _CORS) if "origin" in headers else pipeline.headers
        mock.scopes.keep(scope, record)
        scope.in_flight += 1
        try:
            body = await intake.read_body(receive, headers)
            secrets = Secrets(headers, query, body)
            exchange.headers, exchange.path = secrets.headers, address.path + secrets.query
            if body or method == "POST":
                incoming.body = intake.parse_body(body or b"{}")
            record.body = secrets.body
            if "x-mock-checks" in headers:
                incoming.checks = intake.checks_wanted(headers["x-mock-checks"])
            mock.scopes.weigh(record, 2 * len(body))
            if match is None:
                raise ApiError("not_found", routing.advice(method, address.path))
            if isinstance(match.route, PlainRoute):
                await pipeline.plain(match.route, body)
            else:
                await pipeline.chat(match.route, body, secrets)
        except ApiError as error:
            mock.scopes.weigh(record, 0)
            if wire.started:  # an upstream broke off, and so must we
                await wire.cut(reset=False)
            else:
                await wire.respond(pipeline.envelope(error))
        except asyncio.CancelledError:
            exchange.hung_up_at = wire.now()
            exchange.completed = False
            raise
        finally:
            exchange.ended_at = wire.now()
            scope.in_flight -= 1
            scope.changed()
