"""Keeps this process from reaching a real provider."""

from collections.abc import Iterator
from contextlib import contextmanager

from mockmodel.testing.guard import blocking, rerouting
from mockmodel.testing.guard.hosts import Hosts
from mockmodel.testing.guard.patching import Patches
from mockmodel.testing.guard.state import Guard, ProviderBlocked, guards, lane

__all__ = ["Guard", "Hosts", "ProviderBlocked", "guarding", "lane"]

_PATCHES = Patches((*rerouting.PATCHES, *blocking.PATCHES))


@contextmanager
def guarding(guard: Guard) -> Iterator[None]:
    guards.append(guard)
    try:
        _PATCHES.apply()
        yield
    finally:
        guards.remove(guard)
        if not guards:
            _PATCHES.remove()
