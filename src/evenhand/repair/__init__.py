"""Closing a gap, by training or by a system prompt, and showing that no group lost."""
