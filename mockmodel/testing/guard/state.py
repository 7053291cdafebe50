"""What the wrappers ask: whether a guard is on, and where it sends requests."""

from contextvars import ContextVar
from urllib.parse import urlsplit

from mockmodel.testing.guard.hosts import Hosts


class ProviderBlocked(RuntimeError):
    """The process tried to reach a provider. It is no OSError, so that clients do not retry it."""


class Guard:
    def __init__(self, url: str, hosts: Hosts, *, keep_keys: bool) -> None:
        address = urlsplit(url)
        self.host, self.port, self.prefix = address.hostname or "", address.port or 80, address.path
        self.netloc = address.netloc
        self.hosts = hosts
        self.keep_keys = keep_keys
        self.refusals: list[str] = []

    def check(self, host: object, port: object) -> None:
        if self.hosts.match(host, port):
            name = host.decode("latin-1") if isinstance(host, bytes) else host
            message = (
                f"mock_llm stopped a connection to {name}{f':{port}' if port else ''}, a real provider. Only httpx"
                " and httpx2 requests can be rerouted: give this client the mock's URL as its base URL."
            )
            if message not in self.refusals:
                self.refusals.append(message)
            raise ProviderBlocked(message)


guards: list[Guard] = []  # the last one is in charge

# A path prefix that stands in for the guard's, so that parallel runs of one cached client have a scope each.
lane: ContextVar[str | None] = ContextVar("lane", default=None)
