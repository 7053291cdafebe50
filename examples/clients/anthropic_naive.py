"""The loop from any quick start. `harness drill -- python anthropic_naive.py` shows what it lets through."""

import anthropic

messages = [{"role": "user", "content": "Tell me about retries."}]
with anthropic.Anthropic().messages.stream(model="claude-haiku-4-5", max_tokens=1024, messages=messages) as stream:
    for text in stream.text_stream:
        print(text, end="", flush=True)
