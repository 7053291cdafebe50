"""Gemini's Interactions API."""

from mockmodel.dialects.base import ChatRoute, Dialect, PlainRoute
from mockmodel.dialects.gemini_interactions import errors, request, response, store

_INTERACTIONS = r"/v1(?:beta)?/interactions"
_INTERACTION = rf"{_INTERACTIONS}/(?P<id>[^/]+)"

DIALECT = Dialect(
    name="gemini-interactions",
    routes=(
        ChatRoute(_INTERACTIONS, request.read, response.ReplyWriter),
        PlainRoute("GET", _INTERACTION, store.retrieve),
        PlainRoute("DELETE", _INTERACTION, store.delete),
        PlainRoute("POST", rf"{_INTERACTION}/cancel", store.cancel),
    ),
    error=errors.error_response,
    headers=lambda incoming, allowance: [],
    features=frozenset({"ping", "comment", "unknown_event", "empty_chunk", "malformed", "no_usage"}),
)
