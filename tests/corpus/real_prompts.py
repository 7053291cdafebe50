"""The distinct opening prompts in the recordings, whatever API they were sent to."""

from tests.support.recordings import recordings

APIS = ("openai-chat", "openai-responses", "anthropic", "gemini")


def real_prompts():
    """Pairs of a system prompt, which may be empty, and the last thing that the user said."""
    found = {}
    for api in APIS:
        for exchange in recordings(api):
            request = exchange["request"]
            if exchange["status"] != 200 or not isinstance(request, dict):
                continue
            messages = request.get("messages") or request.get("contents") or request.get("input") or []
            messages = [{"content": messages}] if isinstance(messages, str) else messages
            system = _text(request.get("system") or request.get("instructions") or request.get("systemInstruction"))
            system = system or _said_by(messages, ("system", "developer"))
            if user := _said_by(messages, ("user",)):
                found[system, user] = None
    return list(found)


def _said_by(messages, roles):
    texts = [_text(each) for each in messages if isinstance(each, dict) and each.get("role", "user") in roles]
    return next(filter(None, reversed(texts)), "")


def _text(content):
    if isinstance(content, list):
        return "\n".join(filter(None, map(_text, content)))
    if isinstance(content, dict) and content.get("type") != "tool_result":
        return _text(content.get("text") or content.get("content") or content.get("parts"))
    return content if isinstance(content, str) else ""
