"""A scope is one test's view of the mock: its own rules, faults, counters, stored responses and journal."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from functools import cached_property
from itertools import count
from typing import Any

from cachetools import LRUCache

from mockmodel import limits
from mockmodel.faults import parse_faults
from mockmodel.faults.selection import Armed
from mockmodel.journal import Verification
from mockmodel.replies.rules import RuleSet
from mockmodel.replies.rules.script import Script, unused
from mockmodel.server.records import Record

Stored = LRUCache[tuple[int, str], tuple[object, int]]

_ENTRY_BYTES = 500  # what keeping anything at all costs
_REFUSALS = 100


class ScopedStore:
    def __init__(self, stored: Stored, owner: int) -> None:
        self._stored = stored
        self._owner = owner

    def get(self, key: str) -> Any:
        return self._stored.get((self._owner, key), (None,))[0]

    def put(self, key: str, value: object, size: int) -> None:
        self._stored[self._owner, key] = value, min(size + _ENTRY_BYTES, limits.STORE_BYTES)

    def discard(self, key: str) -> None:
        self._stored.pop((self._owner, key), None)


class Scope:
    def __init__(self, rules: RuleSet, fault: str | None, store: ScopedStore, name: str) -> None:
        self.label = name  # tells a test's recordings from another's
        self.script = Script(rules)
        self.own_faults: list[Armed] = []
        self.shared_faults = [Armed(one) for one in parse_faults(fault)] if fault else []
        self.store = store
        self.began = time.monotonic()
        self.requests = 0
        self.in_flight = 0
        self.records: deque[Record] = deque()
        self.dropped = 0
        self.refusals: list[str] = []
        self._is_default = not name
        self._gate: asyncio.Event | None = None
        self._change: asyncio.Event | None = None

    @cached_property
    def _carried(self) -> LRUCache[tuple[object, str], list[Armed]]:
        return LRUCache(limits.RULES_IN_SCOPE)

    def carried_faults(self, carrier: object, spec: str) -> list[Armed]:
        """Faults that come with a request or a rule. Their counters last from one request to the next."""
        if (carrier, spec) not in self._carried:
            self._carried[carrier, spec] = [Armed(fault) for fault in parse_faults(spec)]
        return self._carried[carrier, spec]

    def refuse(self, reason: str) -> None:
        if len(self.refusals) < _REFUSALS:
            self.refusals.append(reason)

    def gate(self) -> asyncio.Event:
        """What the requests now in flight wait for when they are held."""
        self._gate = self._gate or asyncio.Event()
        return self._gate

    def release(self) -> None:
        if self._gate:
            self._gate.set()
            self._gate = None
        for record in self.records:
            record.exchange.held = False

    def changed(self) -> None:
        if self._change:
            self._change.set()
            self._change = None

    async def until(self, condition: Callable[["Scope"], bool]) -> None:
        while not condition(self):
            self._change = self._change or asyncio.Event()
            await self._change.wait()

    def verify(self) -> Verification:
        # What the whole server was started with is not any one test's to use up.
        cues = self.script.own + (self.script.shared if self._is_default else [])
        faults = self.own_faults + (self.shared_faults if self._is_default else [])
        faults += [armed for carried in self._carried.values() for armed in carried]
        rules, specs = list(unused(cues)), [armed.fault.spec for armed in faults if not armed.hits]
        return Verification(not (rules or specs or self.refusals), rules, specs, self.refusals)


class Scopes:
    """Every scope, within bounds that they share. What was used longest ago goes first."""

    def __init__(self, rules: RuleSet, fault: str | None) -> None:
        self._rules = rules
        self._fault = fault
        self._stored: Stored = LRUCache(limits.STORE_BYTES, getsizeof=lambda entry: entry[1])
        self._owners = count()
        self._by_name: LRUCache[str, Scope] = LRUCache(limits.SCOPES)
        self._journal: deque[Scope] = deque()  # the scope of each exchange, oldest first
        self._journal_bytes = 0

    def __getitem__(self, name: str) -> Scope:
        try:
            return self._by_name[name]
        except KeyError:
            store = ScopedStore(self._stored, next(self._owners))
            scope = self._by_name[name] = Scope(self._rules, self._fault, store, name)
            return scope

    def reset(self, name: str) -> None:
        if old := self._by_name.pop(name, None):
            old.release()
            while old.records:
                self._drop_oldest(old)

    def keep(self, scope: Scope, record: Record) -> None:
        scope.records.append(record)
        self._journal.append(scope)
        if len(self._journal) > limits.JOURNAL_EXCHANGES:
            self._drop_oldest(self._journal.popleft())

    def weigh(self, record: Record, size: int) -> None:
        """Counts more bytes against the journal's bound, which the newest exchange always fits."""
        if record.size is not None:
            record.size += size
            self._journal_bytes += size
        while self._journal_bytes > limits.JOURNAL_BYTES and len(self._journal) > 1:
            self._drop_oldest(self._journal.popleft())

    def _drop_oldest(self, scope: Scope) -> None:
        if scope.records:
            oldest = scope.records.popleft()
            scope.dropped += 1
            self._journal_bytes -= oldest.size or 0
            oldest.size = None
