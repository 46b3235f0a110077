"""Adapters for other runtimes."""

from .formats import Export, export_adapter

__all__ = ["Export", "export_adapter"]
