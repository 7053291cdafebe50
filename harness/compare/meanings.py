"""Lines the targets up by meaning: where each keeps the text, the finish reason, the counts, calls and errors."""

import re
from collections.abc import Iterator
from itertools import groupby

import msgspec

from harness.compare.samples import Column, Sample
from harness.compare.shapes import Shape, union
from harness.compare.tables import Entry, Row, Table
from harness.providers import PROVIDERS, FinishReason

_CHAT_CALL, _GEMINI_CALL = "choices[*].message.tool_calls[*]", "candidates[*].content.parts[*].functionCall"
_DIALECTS = ("openai", "openai-responses", "anthropic", "gemini", "gemini-interactions")
# A portable field's name, or for each of _DIALECTS a path. Nothing stands where an API has no such field.
_MEANINGS: dict[str, str | tuple[str, ...]] = {
    "text": "text",
    "finish reason": "finish_reason",
    "prompt tokens": "usage.prompt_tokens",
    "completion tokens": "usage.completion_tokens",
    "total tokens": "usage.total_tokens",
    "cached tokens": (
        "usage.prompt_tokens_details.cached_tokens",
        "usage.input_tokens_details.cached_tokens",
        "usage.cache_read_input_tokens",
        "usageMetadata.cachedContentTokenCount",
        "usage.total_cached_tokens",
    ),
    "reasoning tokens": (
        "usage.completion_tokens_details.reasoning_tokens",
        "usage.output_tokens_details.reasoning_tokens",
        "usage.output_tokens_details.thinking_tokens",
        "usageMetadata.thoughtsTokenCount",
        "usage.total_thought_tokens",
    ),
    "tool name": (
        f"{_CHAT_CALL}.function.name",
        "output[*].name",
        "content[*].name",
        f"{_GEMINI_CALL}.name",
        "steps[*].name",
    ),
    "tool arguments": (
        f"{_CHAT_CALL}.function.arguments",
        "output[*].arguments",
        "content[*].input",
        f"{_GEMINI_CALL}.args",
        "steps[*].arguments",
    ),
    "tool call id": (f"{_CHAT_CALL}.id", "output[*].call_id", "content[*].id", f"{_GEMINI_CALL}.id", "steps[*].id"),
    "model": ("model", "model", "model", "modelVersion", "model"),
    "response id": ("id", "id", "id", "responseId", "id"),
    "error message": "error.message",
    "error type": ("error.type", "error.type", "error.type", "error.status", ""),
    "error code": ("error.code", "error.code", "error.details.error_code", "error.code", "error.code"),
}
_ENDINGS: dict[FinishReason, str] = {
    "stop": "when it ends",
    "length": "when it is cut",
    "tool_calls": "when it calls a tool",
    "content_filter": "when it is filtered",
    "refusal": "when it refuses",
}
_TAG = re.compile(r"\[[^\]]*\]")
_VALUE_WIDTH = 40


def paths_of(meaning: str, dialect: str) -> tuple[str, ...]:
    paths = _MEANINGS[meaning]
    if isinstance(paths, str):
        return PROVIDERS[dialect].paths[paths]
    return tuple(filter(None, [dict(zip(_DIALECTS, paths, strict=True)).get(dialect)]))


def has_meaning(dialect: str, path: str) -> bool:
    return any(_TAG.sub("[*]", path) in paths_of(meaning, dialect) for meaning in _MEANINGS)


def by_meaning(columns: list[Column]) -> Table:
    rows = []
    for meaning in _MEANINGS:
        rows.append(Row(meaning, [_found(meaning, column) for column in columns]))
        if meaning == "text":
            rows.append(Row("structured output", [_structured(column) for column in columns]))
        elif meaning == "finish reason":
            rows += [Row(label, [_endings(column, reason) for column in columns]) for reason, label in _ENDINGS.items()]
    rows.append(Row("error status", [_statuses(column) for column in columns]))
    merged = [column.target.name for column in columns if "response" not in column.shapes and column.sound("stream")]
    note = (
        f"Only streams came from {', '.join(merged)}; their paths are those of the merged response." if merged else ""
    )
    seen = [row for row in rows if any(entry.path or entry.value for cell in row.cells for entry in cell)]
    return Table("Where each thing is", seen, note)


def _found(meaning: str, column: Column) -> list[Entry]:
    shape = column.shapes.get("error", Shape()) if meaning.startswith("error") else column.body
    paths = paths_of(meaning, column.target.dialect)
    return list(_entries(shape, paths)) or [Entry(note="not in this run" if paths else "no such field")]


def _entries(shape: Shape, paths: tuple[str, ...]) -> Iterator[Entry]:
    found: dict[str, list[Shape]] = {}
    for path, field in shape.walk():
        if _TAG.sub("[*]", path) in paths:
            found.setdefault(path, []).append(field)
    for path, fields in found.items():
        field = union(fields)
        yield Entry(path, field.type_names, _shown(field.example))


def _structured(column: Column) -> list[Entry]:
    for sample in column.sound():
        if sample.structured and sample.reply.is_json:
            return [Entry(value=_shown(sample.reply.text), note="JSON in the text")]
    return [Entry(note="not in this run")]


def _endings(column: Column, reason: str) -> list[Entry]:
    raws = (sample.reply.raw_finish_reason for sample in column.sound() if sample.reply.finish_reason == reason)
    values = dict.fromkeys(raw.partition(": ")[2] for raw in raws if raw)
    return [Entry(value=_shown(value)) for value in values] or [Entry(note="not in this run")]


def _statuses(column: Column) -> list[Entry]:
    statuses = sorted({str(sample.reply.status) for sample in column.sound("error")})
    return [Entry(value=", ".join(statuses)) if statuses else Entry(note="not in this run")]


def _shown(value: object) -> str:
    text = "" if value is None else msgspec.json.encode(value).decode()
    return text if len(text) <= _VALUE_WIDTH else text[: _VALUE_WIDTH - 3] + "..."


def stream_events(columns: list[Column]) -> Table:
    """The first stream of each kind."""
    streams = [
        {sample.reply.finish_reason: sample for sample in reversed(column.sound("stream"))} for column in columns
    ]
    rows = [Row("framing", [_framing(next(iter(found.values()))) if found else [] for found in streams])]
    for reason, label in _ENDINGS.items():
        rows.append(Row(label, [_sequence(found[reason]) if reason in found else [] for found in streams]))
    rows = [row for row in rows if any(row.cells)]
    for row in rows:
        row.cells = [cell or [Entry(note="not in this run")] for cell in row.cells]
    return Table("Stream events, in order", rows)


def _framing(sample: Sample) -> list[Entry]:
    body = sample.reply.body
    if body.lstrip().startswith("["):
        return [Entry(value="one JSON array")]
    return [
        Entry(value="event and data lines" if re.search(r"(?m)^event:", body) else "data lines only"),
        Entry(value="CRLF line ends" if "\r\n" in body else "LF line ends"),
    ]


def _sequence(sample: Sample) -> list[Entry]:
    assert sample.reply.stream is not None
    runs = [(name, len([*run])) for name, run in groupby(event.name for event in sample.reply.stream.events)]
    return [Entry(name, note=f"x{count}" if count > 1 else "") for name, count in runs]
