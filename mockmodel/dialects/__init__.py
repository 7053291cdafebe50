"""One folder per API: its request becomes a Conversation; replies, events and errors become its wire format."""

from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mockmodel.dialects.base import Dialect

NAMES = tuple(sorted(file.parent.name.replace("_", "-") for file in Path(__file__).parent.glob("*/__init__.py")))


@cache
def dialect(name: str) -> "Dialect":
    found: Dialect = import_module(f"{__name__}.{name.replace('-', '_')}").DIALECT
    return found
