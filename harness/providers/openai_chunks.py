"""Merges a Chat Completions stream. Hosts that copy the API each stream a little differently."""

from typing import Any

from harness.providers.base import Json
from harness.providers.provider import Merger

_GROWING = frozenset({"content", "refusal", "reasoning", "reasoning_content", "arguments", "transcript", "data"})


class ChunkMerger(Merger):
    def __init__(self) -> None:
        super().__init__()
        self._body: Json = {}
        self._choices: dict[int, Json] = {}
        self._calls: dict[tuple[int, object], Json] = {}  # by choice, and by the call's index or id

    def add(self, event: Json) -> tuple[str, bool]:
        choices = event.get("choices") or ()
        for key, value in event.items():
            # Azure's first chunk has an empty id and model. Usage may come on any chunk, and the last one counts.
            if not self._body.get(key) or (value and key == "usage"):
                self._body[key] = value
        name, output = "usage" if event.get("usage") else "no choices", False
        for chunk in choices:
            name, more = self._add_choice(chunk)
            output |= more
        return name, output

    def _add_choice(self, chunk: Json) -> tuple[str, bool]:
        index = int(chunk.get("index") or 0)
        choice = self._choices.get(index)
        if choice is None:
            message = {"role": "assistant", "content": None}
            choice = self._choices[index] = {"index": index, "message": message, "finish_reason": None}
        delta = chunk.get("delta") or {}
        name = self._add_delta(index, choice["message"], delta)
        for key, value in chunk.items():
            if key == "logprobs" and value and choice.get(key):
                _extend(choice[key], value)
            elif key != "delta" and (value or key not in choice):
                choice[key] = value
        if chunk.get("finish_reason"):
            return "finish_reason", name is not None
        return name or ("delta.role" if delta.get("role") else "empty delta"), name is not None

    def _add_delta(self, index: int, message: Json, delta: Json) -> str | None:
        """Returns the name of the output that the delta carried."""
        name = None
        for key, value in delta.items():
            if key == "tool_calls":
                for fragment in value or ():
                    self._add_call(index, message, fragment)
            elif key == "content" and (isinstance(value, list) or isinstance(message[key], list)):
                self._add_parts(message, value)
            elif key == "reasoning_details":
                self._add_details(message.setdefault(key, []), value or [])
            else:
                self._add_field(message, key, value)
            if value and (key in _GROWING or key in ("tool_calls", "function_call", "audio")):
                name = f"delta.{key}"
        return name

    def _add_field(self, holder: Json, key: str, value: Any) -> None:
        if value is None:
            holder.setdefault(key, None)
        elif key in _GROWING:
            self.append(holder, key, value)
        elif isinstance(value, dict):
            holder[key] = holder.get(key) or {}
            for inner, item in value.items():
                self._add_field(holder[key], inner, item)
        elif isinstance(value, list):
            _extend(holder, {key: value})
        elif value or key not in holder:
            holder[key] = value

    def _add_call(self, index: int, message: Json, fragment: Json) -> None:
        """Hosts leave `index` out or reuse it: a new id starts a call, and a fragment without one continues."""
        calls = message.setdefault("tool_calls", [])
        id, place = fragment.get("id"), fragment.get("index")
        call = self._calls.get((index, place))
        if call is None and place is None and calls:
            call = calls[-1]
        if id and call is not None and call.get("id") != id and call.get("id"):
            call = self._calls.get((index, id))
        if call is None:
            calls.append(call := {})
        self._calls[index, place] = self._calls[index, id or place] = call
        for key, value in fragment.items():
            if key != "index":
                self._add_field(call, key, value)

    def _add_parts(self, message: Json, content: Any) -> None:
        if not isinstance(message["content"], list):
            self.join()
            message["content"] = [{"type": "text", "text": message["content"]}] if message["content"] else []
        self._add_runs(message["content"], [{"type": "text", "text": content}] if type(content) is str else content)

    def _add_runs(self, parts: list[Json], more: list[Json] | None) -> None:
        for part in more or ():
            kind = part.get("type")
            if kind not in ("text", "thinking"):
                parts.append(part)
            elif part[kind]:
                if not parts or parts[-1].get("type") != kind:
                    parts.append({"type": kind})
                if kind == "text":
                    self.append(parts[-1], kind, part[kind])
                else:
                    self._add_runs(parts[-1].setdefault(kind, []), part[kind])

    def _add_details(self, details: list[Json], more: list[Json]) -> None:
        """OpenRouter streams a reasoning block in pieces, and wants it back whole with its signature."""
        for piece in more:
            same = details and all(details[-1].get(key) == piece.get(key) for key in ("type", "index"))
            if not same or "data" in piece:
                details.append({})
            for key, value in piece.items():
                if key in ("text", "summary") and value is not None:
                    self.append(details[-1], key, value)
                elif value or key not in details[-1]:
                    details[-1][key] = value

    def done(self) -> None:
        self.completed = True

    def merged(self) -> Json:
        self.join()
        choices = [choice for _, choice in sorted(self._choices.items())]
        for message in (choice["message"] for choice in choices):
            if message["content"] == "" and (message.get("tool_calls") or message.get("refusal")):
                message["content"] = None
        body = {key: value for key, value in self._body.items() if key != "obfuscation" and (value or key != "usage")}
        return {**body, "object": "chat.completion", "choices": choices}


def _extend(holder: Json, more: Json) -> None:
    for key, items in more.items():
        if holder.get(key):
            holder[key] += items or ()
        else:
            holder[key] = items
