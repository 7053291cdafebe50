"""Handles on a running mock, for tests."""

from mockmodel.testing.process import MockProcess

__all__ = ["MockProcess"]
