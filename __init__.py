"""Long-term memory for a local model."""
