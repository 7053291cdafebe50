"""Bounds the work that one schema may cause. It is counted in steps, so the outcome is the same on every machine."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from time import thread_time

from mockmodel.errors import ApiError

MAX_STEPS = 100_000
MAX_DEPTH = 48
MAX_STRING_LENGTH = 100_000
MAX_PATTERN_SECONDS = 1.0  # of CPU. The one limit in time: it only ever refuses, and never changes an answer
CHARACTERS_PER_STEP = 16


class SchemaError(Exception):
    """Says what is wrong with a schema, as a phrase that follows its name."""


@dataclass
class Allowance:
    steps: int = MAX_STEPS
    pattern_seconds: float = MAX_PATTERN_SECONDS


allowance: ContextVar[Allowance] = ContextVar("allowance")


def spend(steps: int = 1) -> None:
    left = allowance.get()
    left.steps -= steps
    if left.steps < 0:
        raise SchemaError(f"is too large or too complex: no instance was found in {MAX_STEPS:,} steps")


@contextmanager
def timed(pattern: str) -> Iterator[float]:
    """For work inside a regular expression library, where steps cannot be counted. Gives the seconds that are left."""
    left, started = allowance.get(), thread_time()
    try:
        yield left.pattern_seconds
        left.pattern_seconds -= thread_time() - started
    except (TimeoutError, MemoryError):
        left.pattern_seconds = 0
    if left.pattern_seconds <= 0:
        raise SchemaError(f"has a pattern that takes too long to match: {pattern[:80]!r}")


@contextmanager
def bounded(subject: str) -> Iterator[None]:
    """Gives the work inside an allowance, unless it has one, and turns its failure into an error about `subject`."""
    token = allowance.set(allowance.get(Allowance()))
    try:
        yield
    except SchemaError as error:
        raise ApiError("invalid_request", f"{subject} {error}.") from None
    except RecursionError:
        raise ApiError("invalid_request", f"{subject} is nested too deeply, or refers to itself without end.") from None
    except OverflowError:
        raise ApiError("invalid_request", f"{subject} holds a number that is too large.") from None
    finally:
        allowance.reset(token)
