"""OpenAI's Responses API, also under Azure's paths. Its errors and headers are those of the `openai` dialect."""

from mockmodel.dialects.base import ChatRoute, Dialect, PlainRoute
from mockmodel.dialects.openai import azure, errors, headers
from mockmodel.dialects.openai_responses import store
from mockmodel.dialects.openai_responses.request import count_tokens, read
from mockmodel.dialects.openai_responses.response import ReplyWriter

_RESPONSES = f"{azure.V1_OR_AZURE}/responses"

DIALECT = Dialect(
    name="openai-responses",
    routes=(
        ChatRoute(_RESPONSES, read, ReplyWriter),
        PlainRoute("POST", f"{_RESPONSES}/input_tokens", count_tokens),
        PlainRoute("GET", f"{_RESPONSES}/(?P<id>[^/]+)", store.retrieve),
        PlainRoute("DELETE", f"{_RESPONSES}/(?P<id>[^/]+)", store.delete),
    ),
    error=errors.error_response,
    headers=headers.usual_headers,
    features=frozenset(
        {
            "refusal",
            "ping",
            "comment",
            "wrapped_comment",
            "unknown_event",
            "empty_chunk",
            "malformed",
            "no_usage",
            "flat_error",
            "failed_only",
        }
    ),
)
