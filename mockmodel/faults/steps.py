"""What goes to the socket: a reply's events, and between them what faults of time and connection put there."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from msgspec import Struct
from msgspec.structs import replace

from mockmodel.events import ChoiceEnd, Delta, End, Event, PartEnd, by_token


class Pause(Struct):
    seconds: float | None  # None: until the client leaves


class Hold(Struct):
    """Waits for the test to release the request."""


class Tear(Struct):
    """Only the first half of the next frame is sent."""

    upcoming: Iterable["Step"]


class Cut(Struct):
    reset: bool


Step = Event | Pause | Hold | Tear | Cut
Continuation = Callable[[Iterator[Step]], Iterable[Step]]


def one_by_one(steps: Iterable[Step]) -> Iterator[Step]:
    for step in steps:
        yield from by_token(step) if isinstance(step, Delta) else (step,)


def after_tokens(count: int, steps: Iterable[Step], then: Continuation) -> Iterator[Step]:
    """The steps up to and including the `count`th token. `then` is given those that remain, and says what follows."""
    rest = one_by_one(steps)
    for step in rest:
        if isinstance(step, End) or (count == 0 and isinstance(step, Delta | PartEnd | ChoiceEnd)):
            yield from then(chain([step], rest))
            return
        if not isinstance(step, Delta):
            yield step
            continue
        count -= 1
        if count == 0:
            yield replace(step, last=False)  # or a provider would keep it back for the ending
            yield from then(rest)
            return
        yield step
