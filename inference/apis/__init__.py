"""One module for each vendor's chat API. Each takes its request in OpenAI's words, and streams the reply."""
