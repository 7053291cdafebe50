"""Continuous batching: running jobs share each pass of the network, and the event loop gets a turn between passes."""

import asyncio
from collections import deque
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from mockmodel.model.decoding import Decoding
from mockmodel.model.job import Generation
from mockmodel.model.transformer import Cache, Span, Transformer
from mockmodel.model.weights import Shape

MOST_RUNNING = 24  # further jobs wait their turn
ROWS_PER_STEP = 192  # a pass takes on no further job once it has this many tokens to read


class CachePool:
    """A fixed set of KV caches. One that is given back keeps its contents for prompts that begin the same way."""

    def __init__(self, shape: Shape) -> None:
        self.caches = [Cache(shape) for _ in range(MOST_RUNNING)]
        self.free = deque(range(MOST_RUNNING))
        self._held = np.full((MOST_RUNNING, shape.window), -1, np.int32)

    def take(self, prompt: Sequence[int]) -> tuple[int, int]:
        """A cache's number, and how many of the prompt's tokens it already holds."""
        differs = self._held[:, : len(prompt)] != np.array(prompt, np.int32)
        differs[:, -1] = True  # the last token must be read, to get its scores
        shared = differs.argmax(axis=1)
        source = int(shared.argmax())
        count = shared.item(source)
        number = self.free.popleft()
        self.caches[number].rows[:, :count] = self.caches[source].rows[:, :count]
        self._held[number] = -1
        return number, count

    def give_back(self, number: int, tokens: Sequence[int]) -> None:
        self._held[number, : len(tokens)] = tokens
        self.free.append(number)


class _Entry(Struct):
    decoding: Decoding
    future: asyncio.Future[Generation]
    cache: int = 0


class Scheduler:
    """Serves one event loop at a time."""

    def __init__(self, transformer: Transformer) -> None:
        self._transformer = transformer
        self._pool = CachePool(transformer.shape)
        self._waiting: deque[_Entry] = deque()
        self._running: deque[_Entry] = deque()
        self._worker: asyncio.Task[None] | None = None

    async def run(self, decoding: Decoding) -> Generation:
        if decoding.result:
            return decoding.result
        loop = asyncio.get_running_loop()
        future: asyncio.Future[Generation] = loop.create_future()
        self._waiting.append(_Entry(decoding, future))
        if self._worker is None or self._worker.done() or self._worker.get_loop() is not loop:
            self._worker = loop.create_task(self._work())
        return await future

    async def _work(self) -> None:
        while self._waiting or self._running:
            if batch := self._next_batch():
                self._step(batch)
            await asyncio.sleep(0)

    def _next_batch(self) -> list[tuple[_Entry, Span]]:
        while self._waiting and self._pool.free:
            entry = self._waiting.popleft()
            entry.cache, entry.decoding.cached = self._pool.take(entry.decoding.context)
            self._running.append(entry)
        batch = []
        rows = 0
        while self._running and rows < ROWS_PER_STEP:
            entry = self._running.popleft()
            if entry.future.cancelled():
                self._release(entry)
            else:
                span = entry.decoding.next_span(self._pool.caches[entry.cache])
                batch.append((entry, span))
                rows += len(span.tokens)
        return batch

    def _step(self, batch: list[tuple[_Entry, Span]]) -> None:
        try:
            logits = self._transformer.score(self._transformer.read([span for _, span in batch]))
        except Exception as error:
            for entry, _ in batch:
                self._fail(entry, error)
            return
        row = 0
        for entry, span in batch:
            row += span.outputs
            try:
                entry.decoding.advance(logits[row - span.outputs : row])
            except Exception as error:
                self._fail(entry, error)
                continue
            if entry.decoding.result:
                entry.future.set_result(entry.decoding.result)
                self._release(entry)
            else:
                self._running.append(entry)

    def _fail(self, entry: _Entry, error: Exception) -> None:
        entry.future.set_exception(error)
        self._pool.give_back(entry.cache, [])

    def _release(self, entry: _Entry) -> None:
        self._pool.give_back(entry.cache, entry.decoding.context[: entry.decoding.cached])
