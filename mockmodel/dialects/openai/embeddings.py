"""Embeddings, made by the model."""

from base64 import b64encode
from typing import Annotated, Any

from msgspec import Meta, Raw, Struct

from mockmodel.dialects.base import Incoming, Response
from mockmodel.dialects.families import Family, family
from mockmodel.dialects.frames import compact, indented
from mockmodel.dialects.openai import azure
from mockmodel.dialects.openai.errors import invalid
from mockmodel.dialects.openai.parameters import Range, bound, check_length, check_model_name, check_one_of, parse

MOST_INPUTS = 2048
MOST_DIMENSIONS = 4096
_USUAL_DIMENSIONS = 1536

TokenId = Annotated[int, Meta(ge=0)]


class Body(Struct):
    input: str | list[Any]
    model: str = ""
    dimensions: int | None = None
    encoding_format: str | None = None
    user: str | None = None


async def embed(incoming: Incoming) -> Response:
    given = azure.body_with_model(incoming)
    body = parse(given, Body)
    traits = family(body.model)
    most = traits.max_output if incoming.checks else None
    bound(body, given, {"dimensions": Range(1, most or MOST_DIMENSIONS)}, checks=True)
    check_one_of(body.encoding_format, ("float", "base64"), "encoding_format")
    inputs = _inputs(body.input)
    counts = [incoming.model.tokenizer.count(one) if isinstance(one, str) else len(one) for one in inputs]
    if incoming.checks:
        _check(body, counts, traits)
    # The ids are those of OpenAI's vocabulary, which the mock lacks, so each stands for a word of its own.
    texts = [one if isinstance(one, str) else " ".join(map(str, one)) for one in inputs]
    vectors = await incoming.model.embed(texts, body.dimensions or traits.max_output or _USUAL_DIMENSIONS)
    rows: list[str] | list[Raw]
    if body.encoding_format == "base64":
        rows = [b64encode(vector.astype("<f4").tobytes()).decode() for vector in vectors]
    else:
        rows = [Raw(compact(vector.tolist())) for vector in vectors]  # a row at a time, to spare memory
    answer = {
        "object": "list",
        "data": [{"object": "embedding", "index": index, "embedding": row} for index, row in enumerate(rows)],
        "model": body.model,
        "usage": {"prompt_tokens": sum(counts), "total_tokens": sum(counts)},
    }
    return Response(indented(answer) + b"\n")


def _inputs(given: str | list[Any]) -> list[str] | list[list[int]]:
    if isinstance(given, str):
        return [given]
    if given and isinstance(given[0], int):
        return [parse(given, list[TokenId], ("input",))]
    check_length(given, "input", MOST_INPUTS)
    if isinstance(given[0], list):
        return parse(given, list[list[TokenId]], ("input",))
    return parse(given, list[str], ("input",))


def _check(body: Body, counts: list[int], traits: Family) -> None:
    check_model_name(body.model)
    if body.dimensions and "dimensions" in traits.lacks:
        raise invalid("This model does not support specifying dimensions.")
    if 0 in counts:
        raise invalid("Invalid 'input': input cannot be an empty string.", "input")
    if traits.context_window and max(counts) > traits.context_window:
        message = f"This model's maximum context length is {traits.context_window} tokens, however you requested"
        raise invalid(f"{message} {max(counts)} tokens. Please reduce your prompt.")
