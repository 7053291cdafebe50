"""Decides what kind of answer a conversation gets."""

from mockmodel.chat import Conversation, Part
from mockmodel.model import Model
from mockmodel.replies.generated import prose


async def draft(model: Model, conversation: Conversation, choice: int) -> tuple[Part, ...]:
    """The model's whole answer, before token limits and stop sequences."""
    answer = await prose.text(model, conversation, choice, conversation.sampling.tokens)
    if conversation.reasoning_budget:
        return await prose.reasoning(model, conversation, choice), answer
    return (answer,)
