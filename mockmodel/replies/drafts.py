"""A whole answer, before any limit: what a rule scripts, and the model for the rest."""

import asyncio
from functools import lru_cache

from cachetools import LRUCache

from mockmodel import limits
from mockmodel.chat import Conversation, Logprob, Part, PartKind
from mockmodel.model import Model
from mockmodel.replies import generated
from mockmodel.replies.rules import Answer

Draft = tuple[Part, ...]


class Drafts:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._memo: LRUCache[tuple[Conversation, int], tuple[Draft, int]] = LRUCache(
            limits.MEMO_TOKENS, getsizeof=lambda entry: entry[1]
        )
        self.spell = lru_cache(maxsize=256)(self._spell)

    async def all(self, conversation: Conversation, answer: Answer | None, count: int, size: int) -> list[Draft]:
        """`size` is that of the request in bytes, since the memo keeps the conversation."""
        if count == 1:
            return [await self._one(conversation, answer, 0, size)]
        return await asyncio.gather(*(self._one(conversation, answer, choice, size) for choice in range(count)))

    async def _one(self, conversation: Conversation, answer: Answer | None, choice: int, size: int) -> Draft:
        if answer is None:
            return await self._generated(conversation, choice, size)
        parts = self.spell(answer, conversation.top_logprobs)
        if not answer.has_content:
            rest = await self._generated(conversation, choice, size)
            return (*parts, *(part for part in rest if part.kind != "reasoning"))
        if conversation.reasoning_budget and answer.reasoning is None:
            return (await generated.reasoning(self._model, conversation, choice), *parts)
        return parts

    async def _generated(self, conversation: Conversation, choice: int, size: int) -> Draft:
        try:
            return self._memo[conversation, choice][0]
        except KeyError:
            draft = await generated.draft(self._model, conversation, choice)
        per_token = 1 if conversation.top_logprobs is None else 4 + 2 * conversation.top_logprobs
        weight = size // 32 + 16 + per_token * sum(len(part.pieces) for part in draft)
        if weight <= self._memo.maxsize // 4:
            self._memo[conversation, choice] = draft, weight
        return draft

    def _spell(self, answer: Answer, top_logprobs: int | None) -> Draft:
        texts: list[tuple[PartKind, str | None, str]] = [("reasoning", answer.reasoning, ""), ("text", answer.text, "")]
        texts += [("tool_call", call.arguments, call.name) for call in answer.tool_calls]
        tokenizer, parts = self._model.tokenizer, []
        for kind, text, name in texts:
            if text or name:
                ids = tokenizer.encode(text or "")
                # A script is certain of each token.
                tokens = map(tokenizer.token_bytes, ids) if kind == "text" and top_logprobs is not None else ()
                logprobs = tuple(Logprob(token, 0.0, ((token, 0.0),)[:top_logprobs]) for token in tokens)
                parts.append(Part(kind, tokenizer.pieces(ids), name, logprobs))
        return tuple(parts)
