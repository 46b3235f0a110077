"""Facts and summaries that a model writes, and the words that they rest on."""
