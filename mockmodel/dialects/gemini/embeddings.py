"""Embeddings, one at a time or in a batch."""

from mockmodel.dialects.base import Incoming, Response
from mockmodel.dialects.families import family
from mockmodel.dialects.gemini import shapes
from mockmodel.dialects.gemini.errors import not_imitated, refusal
from mockmodel.dialects.gemini.framing import answer
from mockmodel.dialects.gemini.protojson import Object

_DIMENSIONS = 3072
_LARGEST_BATCH = 100


async def embed_content(incoming: Incoming) -> Response:
    [embedding] = await _embed(incoming, {"EmbedContentRequest": shapes.EMBED(incoming.body, "", incoming.checks)})
    return answer({"embedding": embedding})


async def batch_embed_contents(incoming: Incoming) -> Response:
    at = "BatchEmbedContentsRequest.requests"
    requests = shapes.BATCH_EMBED(incoming.body, "", incoming.checks).get("requests")
    if not requests:
        raise refusal(f"* {at}: requests must not be empty\n")
    if len(requests) > _LARGEST_BATCH:
        raise refusal(f"* {at}: at most {_LARGEST_BATCH} requests can be in one batch\n")
    placed = {f"{at}[{index}]": request for index, request in enumerate(requests)}
    for place, request in placed.items():
        if incoming.checks and "model" not in request:
            raise refusal(f"* {place}.model: model is not specified\n")
    return answer({"embeddings": await _embed(incoming, placed)})


async def _embed(incoming: Incoming, requests: dict[str, Object]) -> list[Object]:
    longest = min(family(incoming.params["model"]).max_output or _DIMENSIONS, _DIMENSIONS)
    by_size: dict[int, dict[str, str]] = {}
    for at, request in requests.items():
        size = request.get("embed_content_config", request).get("output_dimensionality", longest)
        if not 1 <= size <= longest:
            raise refusal(f"* {at}.output_dimensionality: output_dimensionality must be in the range [1, {longest}].\n")
        by_size.setdefault(size, {})[at] = _text(request.get("content", {}).get("parts"), at, incoming.checks)
    vectors: dict[str, list[float]] = {}
    for size, texts in by_size.items():
        rows = await incoming.model.embed(list(texts.values()), size)
        vectors.update(zip(texts, rows.astype(float).round(9).tolist(), strict=True))
    return [{"values": vectors[at]} for at in requests]


def _text(parts: list[Object] | None, at: str, checks: bool) -> str:
    if not parts:
        raise refusal(f"* {at}.content.parts: contents.parts must not be empty.\n")
    if any("inline_data" in part or "file_data" in part for part in parts):
        raise not_imitated("embeddings of images, audio or documents")
    text = "\n".join([part.get("text", "") for part in parts])
    if checks and not text:
        raise refusal(f"{at}.content contains an empty Part.")
    return text
