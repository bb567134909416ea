"""The three views of a page: terminal text, Markdown and HTML. None of them knows a result."""
