"""A live conversation: turns, the worker that runs the model, forming and settings."""
