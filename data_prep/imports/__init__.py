"""Importing chat exports, notes, JSON Lines, LoCoMo and our own exports: `survey` a path, then `load` it."""

from .checking import Survey, survey
from .importer import load
from .items import ERASED, Report
from .times import DateOrder

__all__ = ["ERASED", "DateOrder", "Report", "Survey", "load", "survey"]
