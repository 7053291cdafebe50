"""What Anthropic refuses in the order and pairing of a conversation's blocks."""

import re
from itertools import groupby

from mockmodel.dialects.anthropic.errors import invalid
from mockmodel.dialects.anthropic.messages import Piece
from mockmodel.dialects.signatures import tampered

_CALL_ID = re.compile(r"[a-zA-Z0-9_-]+")
_MOST_TEXT_BYTES = 9_000_000


def check_history(pieces: list[Piece], open_calls_allowed: bool) -> None:
    _check_size(pieces)
    # Neighbouring messages of one role count as one turn.
    spoken = [piece for piece in pieces if piece.role != "system"]
    turns = [list(turn) for _, turn in groupby(spoken, lambda piece: piece.role)]
    for turn in turns:
        _check_text(turn, final=turn is turns[-1])
    if len(turns) > 1 or (turns and any(piece.block["type"] != "text" for piece in turns[0])):
        _check_signatures(turns)
        if not open_calls_allowed:
            _check_pairing(turns)


def _check_size(pieces: list[Piece]) -> None:
    size = sum([len(piece.says.text.encode()) for piece in pieces])
    if size > _MOST_TEXT_BYTES:
        raise invalid(f"too many total text bytes: {size} > {_MOST_TEXT_BYTES}")


def _check_text(turn: list[Piece], final: bool) -> None:
    prefill = final and turn[0].role == "assistant"
    texts = [piece.says.text for piece in turn if piece.block["type"] == "text"]
    if not prefill and not all(texts):
        raise invalid("text content blocks must be non-empty", ("messages",))
    if turn[0].role == "user" and len(texts) == len(turn) and all(map(str.isspace, texts)):
        raise invalid("text content blocks must contain non-whitespace text", ("messages",))
    if prefill and turn[-1].says.text[-1:].isspace():
        raise invalid("final assistant content cannot end with trailing whitespace", ("messages",))


def _check_signatures(turns: list[list[Piece]]) -> None:
    answers = [turn for turn in turns if turn[0].role == "assistant"]
    for turn in answers:
        for piece in turn:
            if piece.block["type"] != "thinking":
                continue
            signature = piece.block["signature"]
            words = piece.block["thinking"] if turn is answers[-1] else None  # only the latest thinking is read again
            if not signature or tampered(signature, words):
                raise invalid("Invalid `signature` in `thinking` block", piece.at)


def _check_pairing(turns: list[list[Piece]]) -> None:
    seen: set[str] = set()
    waiting: dict[str, Piece] = {}
    for turn in turns:
        if turn[0].role == "assistant":
            waiting = _calls(turn, seen)
        else:
            _answer(turn, waiting)
    _check_answered(waiting)


def _calls(turn: list[Piece], seen: set[str]) -> dict[str, Piece]:
    calls = {}
    for piece in turn:
        if piece.block["type"] == "tool_use":
            call_id = piece.block["id"]
            if not _CALL_ID.fullmatch(call_id):
                raise invalid(f"String should match pattern '^{_CALL_ID.pattern}$'", (*piece.at, "tool_use", "id"))
            if call_id in seen:
                raise invalid("`tool_use` ids must be unique", piece.at)
            seen.add(call_id)
            calls[call_id] = piece
    return calls


def _answer(turn: list[Piece], waiting: dict[str, Piece]) -> None:
    asked = set(waiting)
    for piece in turn:
        if piece.block["type"] != "tool_result":
            _check_answered(waiting)  # results must come first
            continue
        call_id = piece.block["tool_use_id"]
        if call_id not in asked:
            raise invalid(
                f"unexpected `tool_use_id` found in `tool_result` blocks: {call_id}. "
                "Each `tool_result` block must have a corresponding `tool_use` block in the previous message.",
                piece.at,
            )
        if waiting.pop(call_id, None) is None:
            complaint = (
                f"each tool_use must have a single result. Found multiple `tool_result` blocks with id: {call_id}"
            )
            raise invalid(complaint, piece.at)
    _check_answered(waiting)


def _check_answered(waiting: dict[str, Piece]) -> None:
    if waiting:
        raise invalid(
            f"`tool_use` ids were found without `tool_result` blocks immediately after: {', '.join(waiting)}. "
            "Each `tool_use` block must have a corresponding `tool_result` block in the next message.",
            next(iter(waiting.values())).at[:2],
        )
