"""Gemini's generateContent API."""

from mockmodel.dialects.base import ChatRoute, Dialect, PlainRoute
from mockmodel.dialects.gemini import embeddings, errors, models, request, response

_MODELS = r"/v1(?:beta)?/models"
_MODEL = rf"{_MODELS}/(?P<model>.+)"


def _from_google_client(headers: dict[str, str], query: dict[str, str]) -> bool:
    return "x-goog-api-key" in headers or "x-goog-api-client" in headers or "key" in query


DIALECT = Dialect(
    name="gemini",
    routes=(
        ChatRoute(rf"{_MODEL}:(?P<method>generateContent|streamGenerateContent)", request.read, response.ReplyWriter),
        PlainRoute("POST", rf"{_MODEL}:countTokens", request.count_tokens),
        PlainRoute("POST", rf"{_MODEL}:embedContent", embeddings.embed_content),
        PlainRoute("POST", rf"{_MODEL}:batchEmbedContents", embeddings.batch_embed_contents),
        PlainRoute("GET", _MODELS, models.list_models),
        PlainRoute("GET", _MODEL, models.retrieve_model),
    ),
    error=errors.error_response,
    headers=lambda incoming, allowance: [],  # Gemini sends no request id and no rate-limit headers
    features=frozenset({"ping", "empty_chunk", "malformed", "no_usage"}),
    recognises=_from_google_client,
    whole_arguments=True,
)
