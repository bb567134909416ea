"""Turns a result into a page of blocks, and a page into terminal text, Markdown or HTML."""
