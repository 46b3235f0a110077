"""Choosing which memories a question loads."""
