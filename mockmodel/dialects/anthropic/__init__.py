"""Anthropic's Messages API."""

from mockmodel.dialects.anthropic import errors, headers, models, request, response
from mockmodel.dialects.base import ChatRoute, Dialect, PlainRoute

DIALECT = Dialect(
    name="anthropic",
    routes=(
        ChatRoute(r"/v1/messages", request.read, response.ReplyWriter),
        PlainRoute("POST", r"/v1/messages/count_tokens", request.count_tokens),
        PlainRoute("GET", r"/v1/models", models.list_models),
        PlainRoute("GET", r"/v1/models/(?P<model>.+)", models.retrieve_model),
    ),
    error=errors.error_response,
    headers=headers.usual_headers,
    features=frozenset({"ping", "comment", "wrapped_comment", "unknown_event", "empty_chunk", "malformed"}),
    recognises=headers.from_anthropic_client,
)
