"""One folder per API: its request becomes a Conversation; replies, events and errors become its wire format."""

from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mockmodel.dialects.base import Dialect

NAMES = tuple(sorted(file.parent.name.replace("_", "-") for file in Path(__file__).parent.glob("*/__init__.py")))
# Fields of a request that label it for the provider, and have no bearing on its answer.
BOOKKEEPING = frozenset({"user", "metadata", "labels", "safety_identifier", "prompt_cache_key"})


@cache
def dialect(name: str) -> "Dialect":
    found: Dialect = import_module(f"{__name__}.{name.replace('-', '_')}").DIALECT
    return found
