"""A tiny deterministic LLM behind the OpenAI, Anthropic and Gemini APIs. Tests start it with `mockmodel.testing`."""
