"""One request to a provider's path, from its bytes to the last step of its answer."""

import asyncio
from collections.abc import Iterable
from contextlib import aclosing
from typing import Any, cast, get_args

from msgspec.structs import replace

from mockmodel import limits
from mockmodel.chat import ChatRequest, Choice, Quirk, Reply
from mockmodel.dialects.base import ChatRoute, Dialect, Headers, Incoming, PlainRoute, Response
from mockmodel.errors import ApiError, UserError
from mockmodel.events import End, Start, unfold
from mockmodel.faults import Fault, unsupported
from mockmodel.faults.base import Inapplicable
from mockmodel.faults.quota import UNLIMITED, Quota
from mockmodel.faults.selection import select
from mockmodel.faults.steps import Step
from mockmodel.replies import shaping
from mockmodel.replies.rules import Answer
from mockmodel.replies.rules.script import Cue
from mockmodel.server.delivery import Delivery
from mockmodel.server.intake import sampling_settings
from mockmodel.server.mock import Mock
from mockmodel.server.records import Secrets
from mockmodel.server.relay import Relay

_QUIRKS = frozenset(get_args(Quirk))
_COUNTED_IN_THREAD_BYTES = 2**18


class Pipeline:
    __slots__ = ("delivery", "dialect", "exchange", "faults", "incoming", "mock", "quotas", "scope", "url_fault")

    def __init__(self, mock: Mock, dialect: Dialect, incoming: Incoming, url_fault: str | None, delivery: Delivery):
        self.mock = mock
        self.dialect = dialect
        self.incoming = incoming
        self.url_fault = url_fault
        self.delivery = delivery
        self.scope = delivery.scope
        self.exchange = delivery.record.exchange
        self.faults: list[Fault] = []
        self.quotas: list[Quota] = []

    def headers(self) -> Headers:
        allowance = UNLIMITED
        for quota in self.quotas:
            allowance = quota.report(allowance)
        return self.dialect.headers(self.incoming, allowance)

    def envelope(self, error: ApiError) -> Response:
        self.exchange.error, self.exchange.retry_after = error.kind, error.retry_after
        return self.dialect.error(self.incoming, error)

    async def plain(self, route: PlainRoute | None, body: bytes) -> None:
        """A request that does not ask for a reply. With no route, only a relay can answer it."""
        model = self.incoming.body.get("model") or self.incoming.params.get("model")
        self.exchange.model = model if isinstance(model, str) else None
        self._choose_faults(None, [])
        if rejection := self._rejection(None, len(body) // 4):
            return await self._send_whole(rejection)
        if self.mock.relay:
            await self._relayed(self.mock.relay, body, None)
        elif route:
            await self._send_whole(await route.answer(self.incoming))

    async def chat(self, route: ChatRoute[Any], body: bytes, secrets: Secrets) -> None:
        try:
            request = self._read(route)
        except ApiError:
            if self.mock.relay:  # the provider, not the mock, is the judge of it
                return await self.plain(None, body)
            raise
        self.exchange.model, self.exchange.stream = request.model, request.stream
        self.exchange.conversation = secrets.conversation(request.conversation)
        count = self.mock.model.count_prompt
        if len(body) > _COUNTED_IN_THREAD_BYTES:
            prompt_tokens = await asyncio.to_thread(count, request.conversation) + request.framing_tokens
        else:
            prompt_tokens = count(request.conversation) + request.framing_tokens
        if request.context_window and prompt_tokens > request.context_window and self.incoming.checks:
            raise ApiError("context_length", tokens=(prompt_tokens, request.context_window))

        cues = self.scope.script.matching(self.dialect.name, request)
        if not cues and self.scope.script.strict:
            raise self._refusal(self.scope.script.explain_miss(self.dialect.name, request))
        self._choose_faults(request, cues)
        rejection = self._rejection(request, prompt_tokens)
        answer = self._take_answer(cues, rejected=rejection is not None) if cues else None
        if rejection:
            return await self._send_whole(rejection)
        self.exchange.source = "rule" if answer else "model"
        if self.mock.relay and not answer and not (answer := await self._relayed(self.mock.relay, body, request)):
            return
        reply = await self._reply(request, answer, prompt_tokens, len(body))
        writer = route.writer(self.incoming, request, reply)
        tokens = reply.usage.completion_tokens
        self.mock.scopes.weigh(self.delivery.record, 80 * tokens)
        for quota in self.quotas:
            quota.charge(0, tokens)
        steps = self._faulted(unfold(reply), tokens)
        if request.stream:
            await self.delivery.stream(steps, writer, whole_arguments=self.dialect.whole_arguments)
        else:
            await self.delivery.whole(steps, Response(writer.whole(), 200, writer.content_type), tokens, self.envelope)

    def _read(self, route: ChatRoute[Any]) -> ChatRequest:
        request: ChatRequest = route.read(self.incoming)
        if header := self.incoming.headers.get("x-mock-sampling"):
            sampling = replace(request.conversation.sampling, **sampling_settings(header))
            request.conversation = replace(request.conversation, sampling=sampling)
        if not 1 <= request.choices <= limits.CHOICES:
            raise ApiError("invalid_request", f"The number of choices must be from 1 to {limits.CHOICES}.")
        if request.choices * (request.conversation.sampling.tokens or 0) > limits.OUTPUT_TOKENS:
            raise ApiError("invalid_request", f"All choices together may have {limits.OUTPUT_TOKENS:,} tokens at most.")
        return request

    def _choose_faults(self, request: ChatRequest | None, cues: list[Cue]) -> None:
        scope = self.scope
        carried: list[tuple[object, str | None]] = [
            ("header", self.incoming.headers.get("x-mock-fault")),
            ("url", self.url_fault),
            *(((cue, min(cue.uses, len(cue.rule.answers) - 1)), cue.answer.fault) for cue in cues),
        ]
        try:
            set_up = [armed for carrier, spec in carried if spec for armed in scope.carried_faults(carrier, spec)]
        except UserError as error:
            raise self._refusal(f"Bad fault: {error}") from None
        if not (set_up := set_up + scope.own_faults + scope.shared_faults):
            return
        matching = [armed for armed in set_up if armed.matches(self.dialect.name, self.exchange.model or "", request)]
        if reason := unsupported((armed.fault for armed in matching), self.dialect.name, self.exchange.stream):
            raise self._refusal(reason)
        for armed in select(matching):
            armed.hits += 1
            if armed.quota:
                self.quotas.append(armed.quota)
            else:
                self.faults.append(armed.fault)
        self.exchange.fault = "+".join(fault.spec for fault in self.faults) or None
        for fault in self.faults:
            self.delivery.wire.split = fault.row.frames or self.delivery.wire.split
        if self.faults:
            self.delivery.gate = scope.gate()

    def _rejection(self, request: ChatRequest | None, prompt_tokens: int) -> Response | None:
        def injected(error: ApiError) -> Response:
            error.injected = True
            return self.envelope(error)

        for fault in self.faults:
            if fault.row.status:
                self.exchange.error = fault.name
                return fault.row.status(fault, request, injected)
        for quota in self.quotas:
            if error := quota.refusal(prompt_tokens):
                self.exchange.fault = "rate_limit"
                return injected(error)
        for quota in self.quotas:
            quota.charge(1, prompt_tokens)
        return None

    def _take_answer(self, cues: list[Cue], *, rejected: bool) -> Answer | None:
        broken = rejected or any(fault.outcome == "cut" for fault in self.faults)
        for cue in cues:
            answer = cue.answer
            if answer.fault or not rejected:
                cue.reached = max(cue.reached, cue.uses + 1)
            if answer.fault or not broken:
                cue.uses += 1
        return answer if answer.has_content or answer.reasoning is not None else None

    async def _reply(self, request: ChatRequest, answer: Answer | None, prompt_tokens: int, size: int) -> Reply:
        conversation, record = request.conversation, self.delivery.record
        try:
            for fault in self.faults:
                if fault.row.conversation:
                    conversation = fault.row.conversation(conversation)
            drafts = await self.mock.drafts.all(conversation, answer, request.choices, size)
            choices = [shaping.finish(draft, request.max_tokens, request.stop) for draft in drafts]
            record.answer, record.prompt_tokens = choices[0], prompt_tokens
            # What spoils the content comes before what cuts it.
            for fault in sorted(self.faults, key=lambda fault: fault.outcome is not None):
                if fault.row.choice:
                    choices = [await self._altered(fault, choice, request) for choice in choices]
        except Inapplicable as need:
            raise self._refusal(f"The fault {fault.spec!r} {need}.") from None
        quirks = frozenset(cast(Quirk, need) for fault in self.faults for need in fault.needs & _QUIRKS)
        return Reply(tuple(choices), shaping.usage(prompt_tokens, choices), quirks)

    async def _altered(self, fault: Fault, choice: Choice, request: ChatRequest) -> Choice:
        assert fault.row.choice is not None
        return shaping.within(await fault.row.choice(fault, choice, request, self.mock.model), request.max_tokens)

    async def _relayed(self, relay: Relay, body: bytes, request: ChatRequest | None) -> Answer | None:
        """Sends the relay's answer or, where faults must act on its content, returns that as a scripted one."""
        if relay.source == "upstream" and (objection := self.mock.access.objection(self.incoming.headers)):
            raise ApiError("auth", f"This mock passes requests to a real provider. {objection}", status=403)
        try:
            relayed = await relay.answer(self.dialect.name, self.incoming, body)
        except ApiError as error:
            self.scope.refuse(str(error))
            raise
        self.exchange.source = relay.source
        wire, received = self.delivery.wire, bytearray()
        own_headers, wire.headers = wire.headers, list
        wire.begin(relayed.status, relayed.headers)
        try:
            async with aclosing(relayed.chunks) as chunks:
                async for chunk in chunks:
                    received += chunk
                    if not self.faults:
                        wire.write(chunk)
                        await wire.flush()
        finally:
            content = relay.content(self.dialect.name, bytes(received)) if request and relayed.status == 200 else None
            self.exchange.answer = self.exchange.delivered = content
        if not self.faults:
            await wire.flush(end=True)
            self.exchange.completed = True
        elif content:
            wire.headers = own_headers
            return Answer(content.text or content.refusal, content.tool_calls, content.reasoning)
        else:
            headers = dict(relayed.headers)
            content_type = headers.pop(b"content-type", b"application/json")
            await self._send_whole(Response(bytes(received), relayed.status, content_type, list(headers.items())))
        return None

    async def _send_whole(self, response: Response) -> None:
        await self.delivery.whole(self._faulted([Start(), End()], 0), response, 0, self.envelope)

    def _faulted(self, steps: Iterable[Step], tokens: int) -> Iterable[Step]:
        for fault in self.faults:
            if fault.row.steps:
                steps = fault.row.steps(fault, steps, tokens)
        return steps

    def _refusal(self, reason: str) -> ApiError:
        """The test did not get what it set up. That is kept, in case the application swallows the error."""
        self.scope.refuse(reason)
        return ApiError("invalid_request", reason)
