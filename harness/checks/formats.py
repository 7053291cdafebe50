"""The string formats that a schema check enforces.

jsonschema passes any text as a date-time or a URI unless further packages happen to be installed.
"""

import re
from collections.abc import Callable
from datetime import datetime, time
from typing import Annotated

import msgspec
from jsonschema import FormatChecker

_ZONED = msgspec.Meta(tz=True)
_DURATION = re.compile(r"P(?=.)(\d+W|(\d+Y)?(\d+M)?(\d+D)?(T(?=.)(\d+H)?(\d+M)?(\d+(\.\d+)?S)?)?)", re.ASCII)
_HOSTNAME = re.compile(r"(?=.{1,253}$)((?!-)[A-Za-z0-9-]{1,63}(?<!-)(\.|$))+")
_URI = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:([\w.~:/?#\[\]@!$&'()*+,;=-]|%[0-9A-Fa-f]{2})*", re.ASCII)

CHECKER = FormatChecker(["date", "email", "ipv4", "ipv6", "regex", "uuid"])


def _add(name: str, accepts: Callable[[str], object]) -> None:
    CHECKER.checks(name, msgspec.ValidationError)(lambda value: not isinstance(value, str) or bool(accepts(value)))


_add("date-time", lambda text: msgspec.convert(text, Annotated[datetime, _ZONED]))
_add("time", lambda text: msgspec.convert(text, Annotated[time, _ZONED]))
_add("duration", _DURATION.fullmatch)
_add("hostname", _HOSTNAME.fullmatch)
_add("uri", _URI.fullmatch)
