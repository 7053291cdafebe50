"""Short ways to write tools, and to read their calls."""

import json

from tests.agents.schemas import record


def tool(name, description="", optional=None, /, **required):
    schema = record(**required)
    schema["properties"] = schema["properties"] | (optional or {})
    return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}


def calls_in(reply):
    calls = reply.choices[0].message.tool_calls or []
    return [(call.function.name, json.loads(call.function.arguments)) for call in calls]
