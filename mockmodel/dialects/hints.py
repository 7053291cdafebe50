"""The retry headers that several providers' SDKs read."""

import math

from mockmodel.dialects.base import Headers


def retry_headers(seconds: float) -> Headers:
    """The SDKs prefer the header in milliseconds, which keeps a short wait short."""
    headers = [(b"retry-after", b"%d" % math.ceil(seconds))]
    return [*headers, (b"retry-after-ms", b"%d" % math.ceil(seconds * 1000))] if seconds % 1 else headers
