"""Plays a reply's steps onto the wire: as a stream, or as what the same steps mean for a whole body."""

import asyncio
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from mockmodel.dialects.base import Response, Writer
from mockmodel.events import Aside, ChoiceEnd, Delta, End, Failure, PartEnd
from mockmodel.faults.base import Envelope
from mockmodel.faults.steps import Break, Cut, Hold, Pause, Step, Tear
from mockmodel.server.records import Record
from mockmodel.server.scopes import Scope
from mockmodel.server.wire import Wire

_WAITS = (Pause, Hold)
_WRITE_BYTES = 2**16


class Delivery(Struct):
    wire: Wire
    record: Record
    scope: Scope
    gate: asyncio.Event | None = None

    async def stream(self, steps: Iterable[Step], writer: Writer, *, whole_arguments: bool) -> None:
        wire, exchange = self.wire, self.record.exchange
        wire.begin(200, [(b"content-type", writer.content_type)])
        gathered = 0
        for step in steps:
            if isinstance(step, _WAITS):
                await self._wait(step)
            elif isinstance(step, Cut):
                return await wire.cut(reset=step.reset)
            elif isinstance(step, Break):
                continue
            elif isinstance(step, Tear):
                events = (event for event in step.upcoming if not isinstance(event, Pause | Hold | Tear | Cut | Break))
                frame = next(filter(None, map(writer.write, events)), b"")
                wire.write(frame[: len(frame.partition(b"\n\n")[0]) * 3 // 4])
            else:
                frames = writer.write(step)
                wire.write(frames)
                if isinstance(step, Delta):
                    if not (whole_arguments and step.part.kind == "tool_call"):
                        self.record.note_sent(step)
                elif isinstance(step, PartEnd):
                    if whole_arguments and step.part.kind == "tool_call":
                        self.record.note_sent(Delta(step.choice, step.part, step.part.pieces))
                elif isinstance(step, ChoiceEnd) and step.index == 0:
                    exchange.ending = step.choice.ending
                elif isinstance(step, Failure):
                    exchange.error = step.error.kind
                elif isinstance(step, End):
                    exchange.completed = True
                gathered += len(frames)
                if gathered > _WRITE_BYTES:
                    gathered = 0
                    await self._wait(Pause(0))
        await wire.flush(end=True)

    async def whole(self, steps: Iterable[Step], response: Response, tokens: int, envelope: Envelope) -> None:
        """Time passes as it would in the stream. A break cuts the body where the stream would have been cut."""
        wire = self.wire
        done, begun, spoiled, cut = 0, False, False, None
        for step in steps:
            if isinstance(step, End):
                await wire.respond(_garbled(response) if spoiled else response)
                self.record.exchange.completed = not (spoiled or self.record.exchange.error)
                return
            if isinstance(step, Failure):
                return await wire.respond(envelope(step.error))
            if isinstance(step, Cut):
                cut = step
                break
            if isinstance(step, _WAITS):
                await self._wait(step)
            elif step == Aside("ping"):  # gateways keep a whole response alive with leading white space
                wire.begin(response.status, [(b"content-type", response.content_type), *response.headers])
                wire.write(b"\n")
            elif not isinstance(step, Break):
                begun = True
                spoiled = spoiled or step == Aside("malformed")
                done += len(step.pieces) if isinstance(step, Delta) else 0
        upto = len(response.body.rstrip()) * (done + 1) // (tokens + 2) if begun else 0
        if begun or cut is None:
            await wire.respond(response, upto, end=cut is None)
        if cut:
            await wire.cut(reset=cut.reset)

    async def _wait(self, step: Pause | Hold) -> None:
        await self.wire.flush()
        if isinstance(step, Pause):
            await (asyncio.Event().wait() if step.seconds is None else asyncio.sleep(step.seconds))
            return
        assert self.gate is not None
        self.record.exchange.held = True
        self.scope.changed()
        try:
            await self.gate.wait()
            self.gate = self.scope.gate()  # a further hold needs a release of its own
        finally:
            self.record.exchange.held = False


def _garbled(response: Response) -> Response:
    """Whole, but with a byte that JSON allows nowhere."""
    head, comma, tail = response.body.rpartition(b",")
    return replace(response, body=head + comma + b"\x00" + tail)
