"""Private. Showing findings: in the terminal, and as HTML, Markdown and JSON."""
