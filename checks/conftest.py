"""Checks that are too slow for every commit, or need more than Python. Run one with `./dev check NAME`."""

from tests.conftest import database, kafka, postgres, registry, world

__all__ = ["database", "kafka", "postgres", "registry", "world"]
