"""What the model answers when no rule does: text, reasoning, structured output and tool calls."""

from mockmodel.replies.generated.answer import draft
from mockmodel.replies.generated.prose import reasoning

__all__ = ["conforms", "draft", "reasoning"]


def conforms(schema: str, value: object) -> bool:
    """Whether a value is valid for a JSON Schema. Raises ApiError for a schema that is broken or explosive."""
    from mockmodel.replies.generated.schema import checking  # slow to import, and text replies never need it

    return checking.conforms(schema, value)
