"""Infers each target's response schema, lines the schemas up by meaning, and checks them against a snapshot."""

from harness.compare.comparison import Comparison, compare, json_schemas
from harness.compare.drift import Snapshot, load_snapshot, take_snapshot

__all__ = ["Comparison", "Snapshot", "compare", "json_schemas", "load_snapshot", "take_snapshot"]
