"""Words, sentences, dates and Markdown: one reader of each."""
