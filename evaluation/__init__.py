"""Held-out runs, metrics and reports."""
