"""Thin commands, terminal output, and the chaining of steps."""
