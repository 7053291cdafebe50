"""A streaming client that passes `harness drill -- python anthropic_careful.py`."""

import atexit
import gc
import json

import anthropic
from care import IDLE_SECONDS, Passing, checked, with_deadline, with_retries

http_client = anthropic.DefaultHttpxClient(event_hooks={"response": [with_deadline]})
client = anthropic.Anthropic(max_retries=0, timeout=IDLE_SECONDS, http_client=http_client)


def attempt():
    text, stop_reason = "", None
    messages = [{"role": "user", "content": "Tell me about retries."}]
    try:
        with client.messages.create(
            model="claude-haiku-4-5", max_tokens=1024, messages=messages, stream=True
        ) as events:
            for event in events:
                if event.type == "content_block_delta" and event.delta.type == "text_delta":
                    text += event.delta.text
                elif event.type == "message_delta":
                    stop_reason = event.delta.stop_reason
    except anthropic.APIStatusError as error:
        # An error inside the stream has status 200, and a 429 for a spend limit has no retry hint.
        hint = error.response.headers.get("retry-after")
        if error.status_code == 200 or error.status_code >= 500 or (error.status_code == 429 and hint):
            raise Passing(error, hint) from error
        raise
    except (anthropic.APIConnectionError, json.JSONDecodeError) as error:
        raise Passing(error) from error
    return checked(text, stop_reason, "end_turn")


if __name__ == "__main__":
    atexit.register(gc.freeze)  # spares Python a long walk over the SDK's classes as it exits
    print(with_retries(attempt))
