"""SQLite holds every memory and its history."""

from .store import Store

__all__ = ["Store"]
