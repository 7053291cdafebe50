"""Runs YAML scenarios of multi-turn chat against the mock or real providers."""
