"""Wraps functions of other libraries, without importing a library that the user has not."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any, NamedTuple
from weakref import WeakSet

Function = Callable[..., Any]


class Patch(NamedTuple):
    module: str
    attribute: str  # "function" or "Class.method"
    wrap: Callable[[Function, Any], Function]  # given the original and the module


class Patches(MetaPathFinder):
    """Patches the modules that are loaded, and the others as they are imported.

    A wrapper that someone else has patched over stays in place, so wrappers must be harmless when no guard is on.
    """

    def __init__(self, patches: Sequence[Patch]) -> None:
        self._patches = patches
        self._modules = {patch.module for patch in patches}
        self._wrappers: WeakSet[Function] = WeakSet()
        self._applied: list[tuple[object, str, Function, Function | None]] = []

    def apply(self) -> None:
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)
        with _respx_lifted():
            for name in self._modules & sys.modules.keys():
                self._patch(name, sys.modules[name])

    def remove(self) -> None:
        if self in sys.meta_path:
            sys.meta_path.remove(self)
        while self._applied:
            owner, name, wrapper, original = self._applied.pop()
            if vars(owner).get(name) is wrapper:
                setattr(owner, name, original) if original else delattr(owner, name)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in self._modules else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_patch(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == name:
                    self._patch(name, module)

            spec.loader.exec_module = execute_and_patch  # type: ignore[method-assign]
        return spec

    def _patch(self, module_name: str, module: ModuleType) -> None:
        for patch in self._patches:
            if patch.module != module_name:
                continue
            class_name, _, name = patch.attribute.rpartition(".")
            owner = getattr(module, class_name, None) if class_name else module
            current = getattr(owner, name, None)
            if current is not None and current not in self._wrappers:
                wrapper = patch.wrap(current, module)
                self._wrappers.add(wrapper)
                self._applied.append((owner, name, wrapper, vars(owner).get(name)))
                setattr(owner, name, wrapper)


@contextmanager
def _respx_lifted() -> Iterator[None]:
    """respx patches the same methods, and must stay on top so that the user's mocks answer first."""
    mocks = sys.modules.get("respx.mocks")
    running = [mocker for mocker in mocks.Mocker.registry.values() if getattr(mocker, "routers", ())] if mocks else []
    for mocker in running:
        mocker.stop(force=True)
    yield
    for mocker in running:
        mocker.start()
