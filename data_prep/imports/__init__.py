"""Importing chat exports, notes, JSON Lines, LoCoMo and our own exports: `survey` a path, then `load` it."""

from .checking import Survey, survey
from .importer import Report, load
from .times import DateOrder

__all__ = ["DateOrder", "Report", "Survey", "load", "survey"]
