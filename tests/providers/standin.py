"""A provider's stand-in on loopback, which sends exactly the bytes that a test gives it."""

import json
import socket
import struct
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.recordings import recordings

STALL, CLOSE, RESET = "stall", "close", "reset"
DIALECT_OF = {
    "openai-chat": "openai",
    "compatible": "openai",
    "openai-responses": "openai-responses",
    "anthropic": "anthropic",
    "gemini": "gemini",
}


@dataclass
class Script:
    """Each step is bytes to send, seconds to wait, a function to call, or STALL, CLOSE or RESET."""

    steps: object
    status: int = 200
    headers: dict = field(default_factory=lambda: {"content-type": "text/event-stream"})


@dataclass
class Seen:
    method: str
    path: str
    headers: dict
    raw: bytes

    @property
    def body(self):
        return json.loads(self.raw)


def whole(body, status=200, **headers):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return Script([data], status, {"content-type": "application/json", **named})


def sse(*events):
    return b"".join(
        event if isinstance(event, bytes) else b"data: %s\n\n" % json.dumps(event, ensure_ascii=False).encode()
        for event in events
    )


def as_recorded(exchange):
    return Script([exchange["body"].encode()], exchange["status"], exchange["response_headers"])


def exchange_with(identifier):
    return next(one for api in DIALECT_OF for one in recordings(api) if one["id"] == identifier)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        seen = Seen(self.command, self.path, {name.lower(): value for name, value in self.headers.items()}, raw)
        self.server.seen.append(seen)
        script = self.server.script(seen) if callable(self.server.script) else self.server.script
        if script.status:
            self.send_response_only(script.status)
            for name, value in {**script.headers, "transfer-encoding": "chunked"}.items():
                self.send_header(name, value)
            self.end_headers()
        for step in script.steps:
            if isinstance(step, bytes):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(step), step) if step else b"")
            elif isinstance(step, float):
                time.sleep(step)
            elif callable(step):
                step()
            else:
                return self._break(step)
        return self.wfile.write(b"0\r\n\r\n")

    do_GET = do_POST

    def _break(self, how):
        self.close_connection = True
        if how == STALL:
            self.rfile.read(1)
            self.server.left.set()
        elif how == RESET:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.rfile.close()
            self.connection.close()

    def handle(self):
        self.server.connections += 1
        with suppress(ConnectionError):
            super().handle()


@contextmanager
def standing_in(script=None):
    """Set `.script` to a Script, or to a function from a Seen request to one."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.script, server.seen, server.connections, server.left = script, [], 0, threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
