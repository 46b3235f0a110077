"""Importing chat exports, JSON Lines, LoCoMo and our own exports: `survey` a path, then `load` it."""

from .importer import Report, Survey, load, survey
from .times import DateOrder

__all__ = ["DateOrder", "Report", "Survey", "load", "survey"]
