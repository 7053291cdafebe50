"""A loopback proxy that refuses everything, so that a drilled command reaches nothing but the mock."""

import re
import threading
from contextlib import suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer
from typing import Self

_DESTINATION = re.compile(rb"[A-Z]+ (?:\w+://)?(?:[^/ ]*@)?([\w.:\[\]-]+)")
_REFUSAL = b"HTTP/1.1 403 Refused by harness drill\r\ncontent-length: 0\r\nconnection: close\r\n\r\n"


class _Refuser(StreamRequestHandler):
    server: "RefusingProxy"
    timeout = 5

    def handle(self) -> None:
        with suppress(OSError):
            if destination := _DESTINATION.match(self.rfile.readline(8192)):
                self.server.refused.add(destination[1].decode())
            self.wfile.write(_REFUSAL)
            while self.connection.recv(65536):  # closing with unread data would reset the connection
                pass


class RefusingProxy(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Refuser)
        self.refused: set[str] = set()

    def variables(self) -> dict[str, str]:
        url = f"http://127.0.0.1:{self.server_address[1]}"
        names = {"http_proxy": url, "https_proxy": url, "all_proxy": url, "no_proxy": "127.0.0.1,localhost,::1"}
        return names | {name.upper(): value for name, value in names.items()} | {"NODE_USE_ENV_PROXY": "1"}

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.shutdown()
        self.server_close()
