"""Decides which of the faults that are set up hit a request."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from hashlib import sha256

from mockmodel.chat import ChatRequest
from mockmodel.faults.base import Fault
from mockmodel.faults.quota import Quota


class Armed:
    """A fault in one scope, with its counters."""

    def __init__(self, fault: Fault) -> None:
        self.fault = fault
        self.quota = Quota(fault.rpm, fault.tpm) if fault.is_quota else None
        self.hits = 0
        self._draws = 0

    def matches(self, dialect: str, model: str, request: ChatRequest | None) -> bool:
        fault = self.fault
        if fault.times is not None and self.hits >= fault.times:
            return False
        if fault.dialect not in (None, dialect) or (fault.model and not fnmatchcase(model, fault.model)):
            return False
        if request is None:
            return fault.row.any_path and not (fault.turn or fault.tool or fault.stream)
        return (
            fault.stream in (None, request.stream)
            and fault.turn in (None, request.conversation.turn)
            and (fault.tool is None or any(tool.name == fault.tool for tool in request.conversation.tools))
        )

    def draw(self) -> bool:
        if self.fault.rate is None:
            return True
        self._draws += 1
        noise = sha256(f"{self.fault.name} {self._draws}".encode()).digest()
        return int.from_bytes(noise[:4]) < self.fault.rate * 2**32


def select(matching: Sequence[Armed]) -> list[Armed]:
    """Of faults that compete for an outcome, the first hits. The others keep their `times` for later requests."""
    hitting: list[Armed] = []
    taken: set[str] = set()
    for armed in matching:
        outcome = armed.fault.outcome
        if outcome and (outcome in taken or "status" in taken or (outcome == "status" and taken)):
            continue
        if armed.draw():
            hitting.append(armed)
            taken.update([outcome] if outcome else [])
    if "status" in taken:  # there is no reply left to act on
        return [armed for armed in hitting if armed.fault.row.any_path]
    return hitting
