"""OpenAI's chat completions, embeddings and models, also under Azure's paths."""

from mockmodel.dialects.base import ChatRoute, Dialect, PlainRoute
from mockmodel.dialects.openai import azure, embeddings, errors, headers, models
from mockmodel.dialects.openai.request import read
from mockmodel.dialects.openai.response import ReplyWriter

DIALECT = Dialect(
    name="openai",
    routes=(
        ChatRoute(f"{azure.V1_OR_DEPLOYMENT}/chat/completions", read, ReplyWriter),
        PlainRoute("POST", f"{azure.V1_OR_DEPLOYMENT}/embeddings", embeddings.embed),
        PlainRoute("GET", f"{azure.V1_OR_AZURE}/models", models.list_models),
        PlainRoute("GET", f"{azure.V1_OR_AZURE}/models/(?P<model>.+)", models.retrieve_model),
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
            "usage_on_finish",
            "no_tool_index",
            "same_tool_index",
        }
    ),
)
