"""The client side of each API: a Turn becomes a request, and a response or stream becomes a Reply.

No code here is shared with the mock's writers, so an error in one cannot hide an error in the other.
"""

from harness.providers.base import (
    Assistant,
    Endpoint,
    Error,
    ErrorKind,
    FinishReason,
    Image,
    Key,
    Message,
    Params,
    Reply,
    Request,
    Stream,
    StreamEvent,
    Tool,
    ToolCall,
    ToolResult,
    ToolResults,
    Turn,
    Usage,
    User,
)
from harness.providers.client import Client
from harness.providers.request import PROVIDERS, build_request, unsupported

__all__ = [
    "PROVIDERS",
    "Assistant",
    "Client",
    "Endpoint",
    "Error",
    "ErrorKind",
    "FinishReason",
    "Image",
    "Key",
    "Message",
    "Params",
    "Reply",
    "Request",
    "Stream",
    "StreamEvent",
    "Tool",
    "ToolCall",
    "ToolResult",
    "ToolResults",
    "Turn",
    "Usage",
    "User",
    "build_request",
    "unsupported",
]
