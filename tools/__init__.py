"""Fault handlers and drivers beyond conversation."""
