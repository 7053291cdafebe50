"""Images, files and audio: counted at flat rates, and never fetched or read beyond their first bytes."""

import re

from mockmodel.dialects.openai.errors import invalid

FILE_TOKENS = 220
AUDIO_TOKENS = 50

# The signatures of PNG, JPEG, GIF and WebP, in base64.
_IMAGE_START = re.compile(r"data:[^,]{0,100},\s*(iVBORw0K|/9j/|R0lGOD|UklGR)")
_DATA_URL = re.compile(r"data:([^;,]{0,100})[^,]{0,100},")


def image_tokens(detail: str | None) -> int:
    return 85 if detail == "low" else 255


def is_url(text: str) -> bool:
    return text[:8].lower().startswith(("http://", "https://", "data:"))


def is_broken_image(url: str) -> bool:
    return url.startswith("data:") and not _IMAGE_START.match(url)


def check_file_data(data: str, param: str, supported: re.Pattern[str], wanted: str) -> None:
    header = _DATA_URL.match(data)
    if not header or not supported.fullmatch(header[1]):
        got = f"unsupported MIME type '{header[1]}'" if header else "a value without the 'data:' prefix"
        message = f"Invalid file data: '{param}'. Expected a base64-encoded data URL with {wanted}, but got {got}."
        raise invalid(message, param, "invalid_value")
